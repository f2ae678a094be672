"""The one way in which training, evaluation and inspection fit a frame to a model's input."""

import math
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.core.errors import ImageError
from flawline.core.images import Frame

PAD_GREY = 114
# In a longer one, bilinear all but skips some pixels, and thin cracks with them.
LONGEST_BILINEAR_STEP = 0.6
_CONVERSIONS = {
    (1, 3): cv2.COLOR_GRAY2RGB,
    (3, 1): cv2.COLOR_BGR2GRAY,
    (3, 3): cv2.COLOR_BGR2RGB,
    (4, 1): cv2.COLOR_BGRA2GRAY,
    (4, 3): cv2.COLOR_BGRA2RGB,
}


class Tiling(BaseModel, frozen=True):
    """Frames are scaled by `zoom`, then cut into tiles that share at least `overlap` pixels."""

    zoom: float
    overlap: int


class Letterbox(BaseModel, frozen=True):
    """A model's input: its size, and 1 channel for grey or 3 for RGB."""

    width: int
    height: int
    channels: int
    tiling: Tiling | None = None
    box_margin: int = 0
    """The model learns and gives boxes grown by this much on each side, for thin defects' sake."""
    shrinking: Literal["area", "halving"] = "area"
    """Halving is several times as fast. Bundles of format 1 learnt from area averages."""
    converts_early: bool = False
    """Converts colours before enlarging, which is faster, but rounds unlike older bundles."""

    def __str__(self) -> str:
        return f"{self.width}×{self.height} px" + (" a tile" if self.tiling else "")

    def scale(self, frame: Frame) -> Frame:
        """Return an 8-bit grey, BGR or BGRA frame as H×W×channels, to fit the input or be tiled."""
        channels = frame.shape[2] if frame.ndim == 3 else 1
        if frame.ndim not in (2, 3) or channels not in (1, 3, 4) or not frame.size:
            raise ImageError(f"shape {frame.shape} is not that of a grey or BGR frame")
        fit = min(self.width / frame.shape[1], self.height / frame.shape[0])
        ratio = self.tiling.zoom if self.tiling else fit
        width, height = (max(1, round(side * ratio)) for side in frame.shape[1::-1])
        conversion = _CONVERSIONS.get((channels, self.channels))
        if conversion is not None and self.converts_early and ratio > 1:
            frame, conversion = cv2.cvtColor(frame, conversion), None
        if frame.shape[:2] != (height, width):
            by_area = self.shrinking == "area" and ratio <= 0.8
            frame = _resize(frame, width, height, by_area)
        if conversion is not None:
            frame = cv2.cvtColor(frame, conversion)
        return frame.reshape(height, width, self.channels)

    def windows(self, scaled: Frame) -> list[tuple[int, int, int, int]]:
        """Return the corners of the views that cover a scaled frame: one, unless it is tiled."""
        overlap = self.tiling.overlap if self.tiling else 0
        width, height = size_wh(scaled)
        return [
            (x, y, min(x + self.width, width), min(y + self.height, height))
            for y in _starts(height, self.height, overlap)
            for x in _starts(width, self.width, overlap)
        ]

    def views(self, scaled: Frame) -> list[Frame]:
        """Return the padded views of a scaled frame."""
        if self.tiling is None:
            return [self.pad(scaled)]
        return [self.pad(scaled[y1:y2, x1:x2]) for x1, y1, x2, y2 in self.windows(scaled)]

    def pad(self, scaled: Frame) -> Frame:
        """Fill a view out to the input's size, to the right and below."""
        if scaled.shape[:2] == (self.height, self.width):
            return np.ascontiguousarray(scaled)
        canvas = np.full((self.height, self.width, self.channels), PAD_GREY, np.uint8)
        canvas[: scaled.shape[0], : scaled.shape[1]] = scaled
        return canvas


def _resize(frame: Frame, width: int, height: int, by_area: bool) -> Frame:
    while not by_area and max(width, height) < LONGEST_BILINEAR_STEP * max(frame.shape[:2]):
        # An odd side cannot be halved without shifting the picture.
        by_area = any(side % 2 for side in frame.shape[:2])
        if not by_area:
            frame = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    method = cv2.INTER_AREA if by_area else cv2.INTER_LINEAR
    return cv2.resize(frame, (width, height), interpolation=method)


def tiles_along(length: float, side: int, overlap: int) -> int:
    return max(1, math.ceil((length - overlap) / (side - overlap)))


def _starts(length: int, side: int, overlap: int) -> list[int]:
    gaps = tiles_along(length, side, overlap) - 1
    return [index * (length - side) // gaps for index in range(gaps + 1)] if gaps else [0]


def size_wh(frame: Frame) -> tuple[int, int]:
    return frame.shape[1], frame.shape[0]
