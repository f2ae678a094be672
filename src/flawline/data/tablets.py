"""Renders what a triggered camera sees of a tablet line: one tablet on a belt in each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from flawline.core.boxes import Floats
from flawline.core.images import Frame
from flawline.data.tablet_defects import Corners, DefectKind, draw_defects

CLASSES = ("good", "crack", "contamination")
WIDTH, HEIGHT = 632, 300
UNCOATED = (1.0, 1.0, 1.0)

_SHADOW_ROOM_PX = 20
_FIELD_WH = (WIDTH + 400, HEIGHT + 300)
_FIELD_STREAM, _DAY_STREAM, _SCENE_STREAM, _DEFECT_STREAM = range(4)


@dataclass(frozen=True, slots=True)
class Shot:
    """A BGR frame, and its labels as class names with corners in pixels."""

    frame: Frame
    labels: list[tuple[str, Corners]]


@dataclass(frozen=True, slots=True)
class _Day:
    """What holds for a production day: the lamp, the belt's wear and the batch."""

    light_level: float
    light_bearing: float
    light_bgr: Floats
    belt_bgr: Floats
    tablet_bgr: Floats
    radius_px: float


class TabletLine:
    """A line whose frames depend only on the seed and `shoot`'s arguments. Thread-safe."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        # Fresh noise would cost more than the rest of a frame, so frames cut theirs from these.
        rng = self._random(_FIELD_STREAM, 0)
        self._belt = _belt_texture(rng)
        self._powder = 0.7 * _noise(rng, 1.6, 1.6) + 0.5 * _noise(rng, 3.5, 3.5)
        self._blotches = _noise(rng, 30, 30)
        self._sensor = rng.normal(0, 2.2, (*_FIELD_WH[::-1], 3)).round().astype(np.int8)

    def shoot(
        self,
        index: int,
        day: int,
        defects: Sequence[DefectKind] = (),
        coating_bgr: Sequence[float] = UNCOATED,
    ) -> Shot:
        """Render a frame. The defects change no pixel outside their own boxes."""
        today = _plan_day(self._random(_DAY_STREAM, day))
        rng = self._random(_SCENE_STREAM, index)
        radius = today.radius_px + rng.uniform(-4, 4)
        bearing = today.light_bearing + rng.normal(0, 0.3)
        side = 2 * (round(radius) + _SHADOW_ROOM_PX)
        left, top = int(rng.integers(WIDTH - side + 1)), int(rng.integers(HEIGHT - side + 1))
        patch = np.s_[top : top + side, left : left + side]

        light = _light(rng, today.light_level, bearing)
        brightness, outline = self._tablet(rng, side, radius, bearing)
        belt = _cut(rng, self._belt, HEIGHT, WIDTH) * light
        belt[patch] *= _shadow(rng, outline, bearing) * (1 - outline)
        tint = today.light_bgr * rng.normal(1, 0.012, 3)
        frame = _colour(belt, today.belt_bgr * tint)
        tablet_bgr = today.tablet_bgr * np.array(coating_bgr, np.float32)
        tablet = _colour(brightness * outline * light[patch], tablet_bgr * tint)

        boxes: list[tuple[str, Corners]] = []
        for defect in draw_defects(self._random(_DEFECT_STREAM, index), defects, outline):
            x1, y1, x2, y2 = defect.xyxy
            tablet[y1:y2, x1:x2] = tablet[y1:y2, x1:x2] * defect.shade
            boxes.append((defect.kind, defect.xyxy))
        if not defects:
            x, y, width, height = cv2.boundingRect((outline > 0.5).astype(np.uint8))
            boxes.append(("good", (x, y, x + width, y + height)))

        frame[patch] = cv2.add(frame[patch], tablet)
        frame = cv2.add(frame, _cut(rng, self._sensor, HEIGHT, WIDTH), dtype=cv2.CV_8U)
        return Shot(
            frame,
            [
                (name, (x1 + left, y1 + top, x2 + left, y2 + top))
                for name, (x1, y1, x2, y2) in boxes
            ],
        )

    def _random(self, stream: int, number: int) -> Generator:
        return np.random.default_rng([stream, number, self._seed])

    def _tablet(
        self, rng: Generator, side: int, radius: float, bearing: float
    ) -> tuple[Floats, Floats]:
        """Return the brightness of a domed, bevelled, scored tablet, and its soft outline."""
        x = np.arange(side, dtype=np.float32)[None] - (side - 1) / 2
        y = x.T
        distance: Floats = np.sqrt(x * x + y * y)
        turn = rng.uniform(0, np.pi)
        across_score: Floats = np.abs(x * float(np.cos(turn)) + y * float(np.sin(turn)))
        # Wide, straight and soft, so that nobody takes the score for a crack.
        score = _ramp(1 - across_score / 6.5) * _ramp((radius - 13 - distance) / 8)
        bevel = np.maximum(distance - (radius - 10), 0)
        powder = _cut(rng, self._powder, side, side)
        relief = -0.16 * distance**2 / radius - 0.6 * bevel - 1.5 * score + 0.045 * powder
        relief = cv2.GaussianBlur(relief, (5, 5), 0.8)
        slope_x, slope_y = (cv2.Sobel(relief, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
        facing = -slope_x * float(np.cos(bearing)) - slope_y * float(np.sin(bearing))
        brightness = (1 + rng.uniform(0.2, 0.34) * facing) / np.sqrt(1 + slope_x**2 + slope_y**2)
        brightness *= 1 - 0.035 * score + 0.012 * (powder + _cut(rng, self._blotches, side, side))
        return brightness, _ramp((radius - distance + 0.25 * powder) / 2.6 + 0.5)


def _plan_day(rng: Generator) -> _Day:
    def near(bgr: tuple[float, float, float], spread: float) -> Floats:
        return (bgr * rng.uniform(1 - spread, 1 + spread, 3)).astype(np.float32)

    return _Day(
        light_level=rng.uniform(0.8, 1.04),
        light_bearing=rng.uniform(0, 2 * np.pi),
        light_bgr=near((1, 1, 1), 0.02),
        belt_bgr=near((66, 68, 50), 0.1) * rng.uniform(0.7, 1.25),
        tablet_bgr=near((208 - rng.uniform(0, 16), 214, 217), 0.012),
        radius_px=rng.uniform(89, 101),
    )


def _light(rng: Generator, level: float, bearing: float) -> Floats:
    """Return the light on each pixel: more towards the lamp, less in the lens's corners."""
    x = np.linspace(-1, 1, WIDTH, dtype=np.float32)
    y = np.linspace(-1, 1, HEIGHT, dtype=np.float32)
    gradient = rng.uniform(0.03, 0.14)
    along = 1 + gradient * float(np.cos(bearing)) * x - rng.uniform(0.05, 0.16) * x * x
    across = 1 + gradient * float(np.sin(bearing)) * y / 2 - 0.05 * y * y
    return across[:, None] * (along * level * rng.uniform(0.93, 1.07))


def _shadow(rng: Generator, outline: Floats, bearing: float) -> Floats:
    """Return the share of light that reaches the belt round the tablet."""
    length = rng.uniform(5, 10)
    shift = (round(-length * np.sin(bearing)), round(-length * np.cos(bearing)))
    cast = cv2.blur(cv2.blur(np.roll(outline, shift, (0, 1)), (11, 11)), (9, 9))
    return np.asarray(1 - rng.uniform(0.5, 0.7) * cast, np.float32)


def _belt_texture(rng: Generator) -> Floats:
    """Return woven rubber, streaked along its travel and dusted with powder."""
    width, height = _FIELD_WH
    weave = np.outer(np.sin(np.arange(height) * 0.9), np.sin(np.arange(width) * 0.9))
    wear = 0.035 * _noise(rng, 260, 3) + 0.04 * _noise(rng, 300, 40) + 0.02 * _noise(rng, 25, 18)
    specks = (rng.random((height, width)) < 0.0005) * rng.uniform(1, 7, (height, width))
    dust = cv2.GaussianBlur(specks, (0, 0), 0.9)
    return (1 + 0.09 * weave + wear + 0.04 * _noise(rng, 1.6, 1.6) + dust).astype(np.float32)


def _noise(rng: Generator, grain_width: float, grain_height: float) -> Floats:
    """Return a smooth field with a spread of about 1, and grains of this size in pixels."""
    width, height = _FIELD_WH
    coarse = rng.standard_normal((int(height / grain_height) + 2, int(width / grain_width) + 2))
    return cv2.resize(coarse, _FIELD_WH, interpolation=cv2.INTER_CUBIC).astype(np.float32)


def _cut(rng: Generator, field: np.ndarray, height: int, width: int) -> np.ndarray:
    top, left = rng.integers(field.shape[0] - height), rng.integers(field.shape[1] - width)
    return field[top : top + height, left : left + width]


def _ramp(values: Floats) -> Floats:
    """Rise smoothly from 0 at 0 to 1 at 1."""
    clipped = values.clip(0, 1)
    return clipped * clipped * (3 - 2 * clipped)


def _colour(brightness: np.ndarray, bgr: np.ndarray) -> Frame:
    return cv2.merge([cv2.convertScaleAbs(brightness, alpha=float(gain)) for gain in bgr])
