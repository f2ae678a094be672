"""Boxes as parallel arrays. Corners are x1, y1, x2, y2 in pixels, with edges between pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]


@dataclass(frozen=True, slots=True)
class Detections:
    """What a model found in one frame, best first: N×4 corners, N scores, N class indices."""

    xyxy: Floats
    scores: Floats
    classes: Ints

    def __getitem__(self, kept: NDArray[np.bool_]) -> Detections:
        return Detections(self.xyxy[kept], self.scores[kept], self.classes[kept])


def to_xywh(xyxy: Floats) -> Floats:
    return np.concatenate([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]], axis=1)


def to_xyxy(xywh: Floats) -> Floats:
    return np.concatenate([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], axis=1)


def clip(xyxy: Floats, size_wh: tuple[int, int]) -> Floats:
    return np.minimum(np.maximum(xyxy, 0), np.array(size_wh * 2, np.float32))


def areas(xyxy: Floats) -> Floats:
    return (xyxy[:, 2] - xyxy[:, 0]) * (xyxy[:, 3] - xyxy[:, 1])


def rescale(xyxy: Floats, from_wh: tuple[int, int], to_wh: tuple[int, int]) -> Floats:
    """Move boxes from one size of a picture to another."""
    return xyxy * np.array([to_wh[0] / from_wh[0], to_wh[1] / from_wh[1]] * 2, np.float32)


def grow(xyxy: Floats, margin: float) -> Floats:
    """Move every side outwards, or inwards for a negative margin, leaving at least one pixel."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    halves = np.maximum((xyxy[:, 2:] - xyxy[:, :2]) / 2 + margin, 0.5)
    return np.concatenate([centres - halves, centres + halves], axis=1)


def shared_areas(rows: Floats, columns: Floats) -> Floats:
    ends = np.minimum(rows[:, None, 2:], columns[:, 2:])
    sides = np.maximum(ends - np.maximum(rows[:, None, :2], columns[:, :2]), 0)
    return sides[..., 0] * sides[..., 1]


def overlaps(xyxy: Floats) -> Floats:
    """Return, for each pair of boxes, the share of the smaller that the other covers."""
    size = np.maximum(areas(xyxy), 1e-6)
    return np.divide(shared_areas(xyxy, xyxy), np.minimum(size[:, None], size))
