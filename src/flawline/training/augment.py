"""Varies an example as a line would: position, size, mirror image and light.

A box is dropped only when most of it is out of view, never for being small or thin.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.core.boxes import areas, clip, to_xywh
from flawline.runtime.letterbox import PAD_GREY, Tiling, size_wh
from flawline.training.examples import Example

RANDOM_TILES = 0.25
"""The share of tiles that are not aimed at a box."""
LEAST_VISIBLE = 0.2
# A part that is partly out of view cannot be confirmed as good.
LEAST_VISIBLE_GOOD = 0.8
_LEVELS = np.linspace(0, 1, 256)


@dataclass(frozen=True)
class Augmentation:
    zoom: float = 0.15
    """The spread of scales, as a natural logarithm; likewise the next three."""
    stretch: float = 0.08
    gain: float = 0.25
    gamma: float = 0.25
    colour: float = 0
    """The strength of changes in hue and saturation, where 1 is Ultralytics'."""
    shift: float = 0.04
    upside_down: float = 0.5
    joined: float = 0.35
    """The share of views that are joined from `panes` images."""
    panes: int = 2
    least_pane: float = 0.35
    """The least share of a view on each side of a join."""
    joined_until: float = 0.88
    """The end of the schedule sees whole frames only, as the line will."""
    copy_paste: float = 0

    def vary(
        self,
        example: Example,
        view_wh: tuple[int, int],
        is_good: NDArray[np.bool_],
        tiling: Tiling | None,
        rng: np.random.Generator,
    ) -> Example:
        """Return a view of this size, made by one affine warp. `is_good` is a flag per class."""
        view = np.array(view_wh)
        zoom = np.exp(self.zoom * rng.uniform(-1, 1) + self.stretch * rng.uniform(-1, 1, 2))
        size = zoom * size_wh(example.pixels)
        mirrored = rng.random(2) < (0.5, self.upside_down)
        factor, origin = np.where(mirrored, -zoom, zoom), np.where(mirrored, size, 0)
        corners = np.sort(example.xyxy.reshape(-1, 2, 2) * factor + origin, axis=1)
        anywhere = tiling and rng.random() < RANDOM_TILES
        offset = _place(size, view, corners[:0] if anywhere else corners, self.shift, rng)

        # OpenCV counts from pixel centres, boxes from pixel edges.
        matrix = np.column_stack([np.diag(factor), origin + offset + (factor - 1) / 2])
        lit = self._relight(example.pixels, rng)
        pixels = cv2.warpAffine(lit, matrix, view_wh, borderValue=(PAD_GREY,) * 3)

        whole = (corners + offset).reshape(-1, 4).astype(np.float32)
        visible = clip(whole, view_wh)
        least = np.where(is_good[example.classes], LEAST_VISIBLE_GOOD, LEAST_VISIBLE)
        kept = areas(visible) > least * areas(whole)
        if tiling:  # the end of a long scratch must be found in its tile too
            kept |= (areas(visible) > 0) & (to_xywh(visible)[:, 2:].max(axis=1) >= tiling.overlap)
        return Example(pixels.reshape(view[1], view[0], -1), visible[kept], example.classes[kept])

    def _relight(self, pixels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
        if self.colour and pixels.shape[2] == 3:
            hue, saturation = self.colour * rng.uniform(-1, 1, 2) * (0.015 * 180, 0.7)
            levels = np.arange(256)
            curves = np.dstack([(levels + hue) % 180, levels * (1 + saturation), levels])
            hsv = cv2.LUT(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV), _bytes(curves))
            pixels = np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), np.uint8)
        gain, gamma = np.exp(rng.uniform(-1, 1, 2) * (self.gain, self.gamma))
        return np.asarray(cv2.LUT(pixels, _bytes(255 * gain * _LEVELS**gamma)), np.uint8)


def splice(first: Example, second: Example, axis: int) -> Example:
    """Join two views: side by side for axis 0 (x), one above the other for axis 1 (y)."""
    shift = np.zeros(4, np.float32)
    shift[axis::2] = size_wh(first.pixels)[axis]
    return Example(
        np.concatenate([first.pixels, second.pixels], axis=1 - axis),
        np.concatenate([first.xyxy, second.xyxy + shift]),
        np.concatenate([first.classes, second.classes]),
    )


def _place(
    size: NDArray[np.float64],
    view: NDArray[np.int64],
    corners: NDArray[np.floating],
    shift: float,
    rng: np.random.Generator,
) -> NDArray[np.float64]:
    """Return where the picture's corner goes: it fills the view, and shows one of its boxes."""
    low = np.minimum(view - size, 0) - shift * view
    high = np.maximum(view - size, 0) + shift * view
    if len(corners):
        start, end = corners[rng.integers(len(corners))]
        low, high = np.clip(np.sort([-start, view - end], axis=0), low, high)
    return rng.uniform(low, high)


def _bytes(levels: NDArray[np.number]) -> NDArray[np.uint8]:
    return levels.round().clip(0, 255).astype(np.uint8)
