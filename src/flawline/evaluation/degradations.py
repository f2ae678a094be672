"""Faults of a camera: the EMN-Net paper's, at its strengths, and a change of exposure."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from flawline.core.images import Frame

CLEAN = "clean"
Moved = tuple[Frame, tuple[int, int]]
"""A degraded frame, and how far right and down its contents have moved."""
IN_PLACE = (0, 0)
SUBPIXELS = 8


@dataclass(frozen=True)
class Degradation:
    title: str
    change: Callable[[Frame, Generator], Moved]

    def __call__(self, frame: Frame, image_hash: str) -> Moved:
        """Degrade an 8-bit frame. The hash seeds it, so that every model sees the same pixels."""
        return self.change(frame, np.random.default_rng(list(image_hash.encode())))


def _motion_blur(length_px: int, frame: Frame, random: Generator) -> Moved:
    angle = random.uniform(0, np.pi)
    points = length_px * SUBPIXELS
    along = (np.arange(points) + 0.5) / SUBPIXELS - length_px / 2
    # An odd side, or the blur would move the picture by half a pixel.
    edges = np.arange(-(length_px // 2), length_px // 2 + 2) - 0.5
    kernel, _, _ = np.histogram2d(along * np.sin(angle), along * np.cos(angle), [edges, edges])
    return cv2.filter2D(frame, -1, kernel / points), IN_PLACE


def _gaussian_blur(radius_px: int, frame: Frame, _random: Generator) -> Moved:
    side = 2 * radius_px + 1
    return cv2.GaussianBlur(frame, (side, side), 0.3 * (radius_px - 1) + 0.8), IN_PLACE


def _noise(variance: float, frame: Frame, random: Generator) -> Moved:
    noise = random.standard_normal(frame.shape, np.float32)
    return cv2.addWeighted(frame, 1, noise, 255 * variance**0.5, 0, dtype=cv2.CV_8U), IN_PLACE


def shifted(frame: Frame, by_xy: tuple[int, int]) -> Frame:
    """Move a picture right and down, repeating its edge into the gap."""
    move, size_wh = np.column_stack([np.eye(2), by_xy]), frame.shape[1::-1]
    moved = cv2.warpAffine(frame, move, size_wh, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
    return moved.reshape(frame.shape)


def _shift(frame: Frame, random: Generator) -> Moved:
    dx, dy = random.choice([-3, -2, -1, 1, 2, 3], 2).tolist()
    return shifted(frame, (dx, dy)), (dx, dy)


def _exposure(gain: float, frame: Frame, _random: Generator) -> Moved:
    return cv2.convertScaleAbs(frame, alpha=gain), IN_PLACE


DEGRADATIONS = {
    CLEAN: Degradation("No fault", lambda frame, _random: (frame, IN_PLACE)),
    **{
        f"motion_{px}": Degradation(f"Motion blur, {px} px", partial(_motion_blur, px))
        for px in (10, 15, 20)
    },
    **{
        f"blur_{px}": Degradation(f"Defocus, radius {px} px", partial(_gaussian_blur, px))
        for px in (3, 8)
    },
    **{
        f"noise_{name}": Degradation(f"Sensor noise, {name}", partial(_noise, variance))
        for name, variance in (("mild", 0.005), ("severe", 0.01))
    },
    "shift": Degradation("Shift of 1 to 3 px", _shift),
    "darker": Degradation("Picture 30% darker", partial(_exposure, 0.7)),
    "brighter": Degradation("Picture 30% brighter", partial(_exposure, 1.3)),
}
