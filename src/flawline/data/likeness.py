"""Tests of whether two frames show the same part.

Good parts all look alike, so shape and shading only suggest a pair. What settles it is the
surface's fine grain, which is as much a part's own as a fingerprint, and survives a change of
exposure, a small shift and compression.
"""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from flawline.core.images import Frame, to_grey

_LOOK_SIDE = 32
_GRAIN_SIDE = 128
_LONGEST_SIDE_PX = 1024
_FURTHEST_SHIFT_PX = 24
_BLOCK_PX = 32
_BLURS = [cv2.getGaussianKernel(size, sigma, cv2.CV_32F) for size, sigma in ((5, 0.7), (9, 2))]
_LEAST_PEAK = 12
"""In standard deviations. Unrelated grain peaks at about 4."""
_LEAST_CORRELATION = 0.4
_MOST_DIFFERENCE = 0.1
"""In standard deviations of the picture's own brightness, at any one spot."""


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """One bit for each spot, set where it is brighter than its surroundings."""

    look: bytes
    """Of the whole frame, coarsely."""
    grain: bytes
    """Of the frame's centre, pixel by pixel."""

    @classmethod
    def of(cls, frame: Frame) -> Self:
        grey = _grey(frame)
        margin_y, margin_x = (side // 16 for side in grey.shape)  # crops differ most at the rim
        inner = grey[margin_y : -margin_y or None, margin_x : -margin_x or None]
        coarse = np.log(_coarse(inner) + 8)
        look = coarse > cv2.GaussianBlur(coarse, (0, 0), 4) + 1e-4
        top, left = _centre_corner(grey)
        centre = _detail(grey[top : top + _GRAIN_SIDE, left : left + _GRAIN_SIDE])
        grain = np.zeros((_GRAIN_SIDE, _GRAIN_SIDE), bool)
        grain[: centre.shape[0], : centre.shape[1]] = centre > 1e-2
        return cls(np.packbits(look).tobytes(), np.packbits(grain).tobytes())

    def shift_from(self, other: Self) -> tuple[int, int] | None:
        """Return the small shift (y, x) at which the centres' grain matches, if there is one."""
        cross = cv2.mulSpectrums(self._spectrum(), other._spectrum(), 0, conjB=True)
        strength = cv2.sqrt(cv2.mulSpectrums(cross, cross, 0, conjB=True))
        match = cv2.idft(cv2.divSpectrums(cross, strength, 0), flags=cv2.DFT_REAL_OUTPUT)
        half = _GRAIN_SIDE // 2
        y, x = ((i + half) % _GRAIN_SIDE - half for i in divmod(int(match.argmax()), _GRAIN_SIDE))
        found = match[y, x] / _GRAIN_SIDE >= _LEAST_PEAK
        return (y, x) if found and max(abs(y), abs(x)) <= _FURTHEST_SHIFT_PX else None

    def _spectrum(self) -> Frame:
        bits = np.unpackbits(np.frombuffer(self.grain, np.uint8))
        return cv2.dft(bits.reshape(_GRAIN_SIDE, _GRAIN_SIDE).astype(np.float32))


def same_surface(one: Frame, other: Frame, centre_shift_yx: tuple[int, int]) -> bool:
    """Say whether the grain matches nearly everywhere, and not just on a shared background."""
    a, b = _grey(one), _grey(other)
    y, x = np.add(centre_shift_yx, _centre_corner(a)) - _centre_corner(b)
    a, b = a[max(y, 0) :, max(x, 0) :], b[max(-y, 0) :, max(-x, 0) :]
    (rows, columns), (spare_y, spare_x) = np.divmod(np.minimum(a.shape, b.shape), _BLOCK_PX)
    if not rows or not columns:
        return False
    a, b = (
        _detail(grey[spare_y // 2 :, spare_x // 2 :][: rows * _BLOCK_PX, : columns * _BLOCK_PX])
        for grey in (a, b)
    )
    both, power_a, power_b = (_resize(p * q, (columns, rows)) for p, q in ((a, b), (a, a), (b, b)))
    correlation = both / np.sqrt(power_a * power_b + 1e-6)
    # Blocks in shadow or glare have no grain to compare.
    busyness = power_a * power_b.mean() + power_b * power_a.mean()
    busy = correlation[busyness >= np.median(busyness)]
    return bool(np.percentile(busy, 10) >= _LEAST_CORRELATION)


def same_picture(one: Frame, other: Frame) -> bool:
    """Say whether two frames differ only in size, brightness and noise."""
    greys = _grey(one), _grey(other)
    height, width = np.maximum(np.minimum(*(grey.shape for grey in greys)) // 2, 1)
    a, b = (cv2.GaussianBlur(_resize(grey, (width, height)), (0, 0), 1) for grey in greys)
    a, b = ((grey - grey.mean()) / (grey.std() + 1e-6) for grey in (a, b))
    return bool(np.abs(a - b).max() <= _MOST_DIFFERENCE)


def _grey(frame: Frame) -> Frame:
    grey = to_grey(frame)
    # Whole powers of two, so that two crops of one scene keep one scale.
    while max(grey.shape) > _LONGEST_SIDE_PX and min(grey.shape) >= 2 * _GRAIN_SIDE:
        grey = cv2.pyrDown(grey)
    return grey


def _detail(grey: Frame) -> Frame:
    fine, smooth = (cv2.sepFilter2D(grey, cv2.CV_32F, blur, blur) for blur in _BLURS)
    return cv2.subtract(fine, smooth, dst=fine)


def _coarse(grey: Frame) -> Frame:
    """Shrink to the look's size by way of a whole multiple of it, which OpenCV does fastest."""
    width, height = (_LOOK_SIDE * min(math.ceil(n / _LOOK_SIDE), 8) for n in grey.shape[::-1])
    return _resize(cv2.resize(grey, (width, height)), (_LOOK_SIDE, _LOOK_SIDE))


def _resize(grey: Frame, size_wh: tuple[int, int]) -> Frame:
    return cv2.resize(grey.astype(np.float32, copy=False), size_wh, interpolation=cv2.INTER_AREA)


def _centre_corner(grey: Frame) -> tuple[int, int]:
    top, left = (max(0, (side - _GRAIN_SIDE) // 2) for side in grey.shape)
    return top, left
