"""The defects of the generated sample, drawn on a square patch centred on a tablet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from flawline.core.boxes import Floats

DefectKind = Literal["crack", "contamination", "chip"]
Corners = tuple[int, int, int, int]

FAINT_SHARE = 0.1
_LEAST_COVER = 0.06
_GAP_PX = 4
_OVERSAMPLING = 3
_CRACK_BGR = (0.15, 0.18, 0.21)
_CHIP_BGR = (0.24, 0.24, 0.2)
_STAINS_BGR = (
    (0.16, 0.17, 0.18),  # grease
    (0.16, 0.33, 0.56),  # rust
    (0.20, 0.55, 0.70),  # oil
    (0.30, 0.44, 0.32),  # mould
    (0.66, 0.42, 0.26),  # blue dye from another product
    (0.30, 0.26, 0.68),  # red dye
)


@dataclass(frozen=True, slots=True)
class Defect:
    """`xyxy` is tight, in patch pixels; `shade` multiplies the BGR pixels inside it."""

    kind: DefectKind
    xyxy: Corners
    shade: Floats


def draw_defects(rng: Generator, kinds: Sequence[DefectKind], outline: Floats) -> list[Defect]:
    """Return a defect of each kind, clear of each other. `outline` is 1 on the tablet, 0 off it."""
    radius = float(np.sqrt(outline.sum() / np.pi))
    faint = rng.random() < FAINT_SHARE
    while True:
        defects = [_draw_defect(rng, kind, outline, radius, faint) for kind in kinds]
        if not any(_touch(a.xyxy, b.xyxy) for i, a in enumerate(defects) for b in defects[:i]):
            return defects


def _draw_defect(
    rng: Generator, kind: DefectKind, outline: Floats, radius: float, faint: bool
) -> Defect:
    if kind == "crack":
        cover, colour = _crack(rng, len(outline), radius), _CRACK_BGR
    elif kind == "chip":
        cover, colour = _chip(rng, len(outline), radius), _CHIP_BGR
    else:
        cover, colour = _stain(rng, len(outline), radius), rng.choice(_STAINS_BGR)
    cover *= outline
    # Without a cut, a blur's invisible tail would widen the box.
    cover[cover < _LEAST_COVER] = 0
    x, y, width, height = cv2.boundingRect((cover > 0).astype(np.uint8))
    strength = rng.uniform(0.42, 0.52) if faint else rng.uniform(0.72, 1.0)
    absorbed = strength * (1 - np.array(colour, np.float32))
    shade = 1 - cover[y : y + height, x : x + width, None] * absorbed
    return Defect(kind, (x, y, x + width, y + height), shade.astype(np.float32))


def _touch(a: Corners, b: Corners) -> bool:
    return max(a[0] - b[2], b[0] - a[2], a[1] - b[3], b[1] - a[3]) < _GAP_PX


def _crack(rng: Generator, side: int, radius: float) -> Floats:
    # Most start at the rim, as real ones do. Heading inwards keeps them on the tablet.
    bearing = rng.uniform(0, 2 * np.pi)
    reach = radius * (1.0 if rng.random() < 0.55 else rng.uniform(0.4, 0.85))
    heading = bearing + np.pi + rng.uniform(-0.65, 0.65)
    length, width = rng.uniform(48, 120), rng.uniform(3, 5)
    trunk = _jagged_path(rng, side / 2 + reach * _unit(bearing), heading, length)
    fissures = [(trunk, width)]
    if rng.random() < 0.45:
        fork = trunk[int(len(trunk) * rng.uniform(0.3, 0.65))]
        turn = rng.choice([-1, 1]) * rng.uniform(0.5, 1.0)
        fissures.append((_jagged_path(rng, fork, heading + turn, length * 0.33), width * 0.7))
    canvas = np.zeros((side * _OVERSAMPLING,) * 2, np.uint8)
    for path, widest in fissures:
        points = (path * _OVERSAMPLING).round().astype(int).tolist()
        widths = np.linspace(widest, 2, len(path) - 1) * rng.uniform(0.75, 1.1, len(path) - 1)
        for start, end, thickness in zip(points[:-1], points[1:], widths, strict=True):
            depth = int(rng.integers(205, 256))
            cv2.line(canvas, start, end, depth, round(thickness * _OVERSAMPLING) - 1)
    cover = cv2.resize(canvas, (side, side), interpolation=cv2.INTER_AREA) / np.float32(255)
    return _blur(cover, 0.6)


def _jagged_path(rng: Generator, start: Floats, heading: float, length: float) -> Floats:
    count = max(3, round(length / 5))
    headings = heading + rng.normal(0, 0.08, count).cumsum() + rng.uniform(-0.85, 0.85, count)
    steps = _unit(headings).T * rng.uniform(0.5, 1.5, (count, 1))
    path = np.vstack([np.zeros(2), steps.cumsum(axis=0)])
    return start + path * length / np.linalg.norm(path[-1])


def _stain(rng: Generator, side: int, radius: float) -> Floats:
    half_length = rng.uniform(9.5, 22)
    half_width = max(8.5, half_length * rng.uniform(0.55, 1.0))
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    ragged = 1 + sum(
        rng.uniform(0, 0.42 / lobes) * np.sin(lobes * angles + rng.uniform(0, 2 * np.pi))
        for lobes in (2, 3, 4, 5, 7, 11)
    )
    cos, sin = _unit(rng.uniform(0, np.pi))
    edge = (_unit(angles) * ragged).T * (half_length, half_width) @ [[cos, sin], [-sin, cos]]
    reach = (radius - half_length * 0.8) * np.sqrt(rng.random())
    edge += side / 2 + reach * _unit(rng.uniform(0, 2 * np.pi))
    canvas = np.zeros((side, side), np.uint8)
    cv2.fillPoly(canvas, [edge.round().astype(np.int32)], 1)
    # Powder soaks a stain up unevenly, which frays its edge and mottles its middle.
    coarse = rng.standard_normal((side // 4,) * 2, np.float32)
    mottle = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
    soaked = _blur(canvas.astype(np.float32), rng.uniform(1.2, 2.6)) * (1 + 0.18 * mottle)
    return _blur(np.clip(1.5 * soaked - 0.45, 0, 1) * (0.88 + 0.05 * mottle.clip(-2, 2)), 0.6)


def _chip(rng: Generator, side: int, radius: float) -> Floats:
    """Return a piece that has broken off the rim."""
    bearing, reach = rng.uniform(0, 2 * np.pi), rng.uniform(0.25, 0.5)
    along = np.linspace(-1, 1, 9)
    depth = radius * rng.uniform(0.14, 0.3) * (1 - along**2) * rng.uniform(0.7, 1.15, len(along))
    directions = _unit(bearing + reach * along).T
    edge = np.vstack([directions * (radius - depth)[:, None], directions[::-1] * (radius + 6)])
    canvas = np.zeros((side, side), np.uint8)
    cv2.fillPoly(canvas, [(edge + side / 2).round().astype(np.int32)], 1)
    return _blur(canvas.astype(np.float32), 0.9)


def _unit(angle: float | np.ndarray) -> Floats:
    return np.array([np.cos(angle), np.sin(angle)], np.float32)


def _blur(field: np.ndarray, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(field, (0, 0), sigma), np.float32)
