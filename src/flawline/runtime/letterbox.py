"""The one way in which training, evaluation and inspection fit a frame to a model's input."""

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.core.errors import ImageError
from flawline.core.images import Frame

PAD_GREY = 114
_CONVERSIONS = {
    (1, 3): cv2.COLOR_GRAY2RGB,
    (3, 1): cv2.COLOR_BGR2GRAY,
    (3, 3): cv2.COLOR_BGR2RGB,
    (4, 1): cv2.COLOR_BGRA2GRAY,
    (4, 3): cv2.COLOR_BGRA2RGB,
}


class Letterbox(BaseModel, frozen=True):
    """A model's input: its size, and 1 channel for grey or 3 for RGB."""

    width: int
    height: int
    channels: int

    def scale(self, frame: Frame) -> Frame:
        """Return an 8-bit grey, BGR or BGRA frame as H×W×channels, as large as fits the input."""
        channels = frame.shape[2] if frame.ndim == 3 else 1
        if frame.ndim not in (2, 3) or channels not in (1, 3, 4) or not frame.size:
            raise ImageError(f"shape {frame.shape} is not that of a grey or BGR frame")
        ratio = min(self.width / frame.shape[1], self.height / frame.shape[0])
        width, height = (max(1, round(side * ratio)) for side in frame.shape[1::-1])
        # By halves, because one long bilinear step skips pixels, and thin cracks with them.
        while frame.shape[:2] != (height, width):
            step = max(width, frame.shape[1] // 2), max(height, frame.shape[0] // 2)
            frame = cv2.resize(frame, step)
        if (channels, self.channels) in _CONVERSIONS:
            frame = cv2.cvtColor(frame, _CONVERSIONS[channels, self.channels])
        return frame.reshape(height, width, self.channels)

    def pad(self, scaled: Frame) -> Frame:
        """Fill a scaled frame out to the input's size, to the right and below."""
        if scaled.shape[:2] == (self.height, self.width):
            return np.ascontiguousarray(scaled)
        canvas = np.full((self.height, self.width, self.channels), PAD_GREY, np.uint8)
        canvas[: scaled.shape[0], : scaled.shape[1]] = scaled
        return canvas


def size_wh(frame: Frame) -> tuple[int, int]:
    return frame.shape[1], frame.shape[0]


def contrast(scaled: Frame) -> float:
    """Return the standard deviation of the most varied channel, in grey levels."""
    return float(cv2.meanStdDev(scaled)[1].max())
