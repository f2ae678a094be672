"""Copies a rare defect on to a good part."""

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.core.boxes import clip, grow
from flawline.runtime.letterbox import size_wh
from flawline.training.examples import Example

FEATHER_PX = 6


def paste_defect(donor: Example, box: int, good: Example, rng: np.random.Generator) -> Example:
    """Return the good part with the donor's `box` on it, or unchanged if that does not fit.

    The defect goes to the middle half of the part's box or, where parts have no box, to the same
    place in the frame as on the donor. The part is then no longer labelled good.
    """
    window = clip(grow(donor.xyxy[[box]], FEATHER_PX), size_wh(donor.pixels))[0]
    x1, y1, x2, y2 = window.round().astype(int).tolist()
    patch = donor.pixels[y1:y2, x1:x2].astype(np.float32)
    size, room = np.array(size_wh(patch)), np.array(size_wh(good.pixels))
    if len(good.xyxy) > 1 or (size > room).any():
        return good
    if len(good.xyxy):
        centre = good.xyxy[0, :2] + rng.uniform(0.25, 0.75, 2) * (
            good.xyxy[0, 2:] - good.xyxy[0, :2]
        )
    else:
        centre = (window[:2] + window[2:]) / 2 * room / size_wh(donor.pixels)
    left, top = np.clip(centre - size / 2, 0, room - size).astype(int).tolist()

    pixels = good.pixels.copy()
    under = pixels[top : top + size[1], left : left + size[0]]
    # Matched at the rim, so that the model cannot learn to find the seam.
    patch += _rim(under) - _rim(patch)
    inside = np.pad(np.ones(size[::-1], np.uint8), 1)
    depth = cv2.distanceTransform(inside, cv2.DIST_C, 3)[1:-1, 1:-1, None]
    opacity = np.minimum(depth / FEATHER_PX, 1)
    under[:] = (opacity * patch + (1 - opacity) * under).round().clip(0, 255)
    moved = donor.xyxy[[box]] + np.array([left - x1, top - y1] * 2, np.float32)
    return Example(pixels, moved, donor.classes[[box]])


def _rim(patch: NDArray[np.uint8] | NDArray[np.float32]) -> NDArray[np.float32]:
    return np.median(np.concatenate([patch[0], patch[-1], patch[:, 0], patch[:, -1]]), axis=0)
