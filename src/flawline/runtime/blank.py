"""Tells a frame that shows nothing, with the light off or the lens covered, from a plain part."""

import math
from collections.abc import Iterable
from typing import Self

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.core.images import Frame

SAMPLES, CELLS = 64, 8
SENSOR_NOISE = 2.0
LEAST_STRUCTURE = 0.5
"""Both are in grey levels."""


def contrast(scaled: Frame) -> float:
    """Return the standard deviation of the most varied channel, in grey levels."""
    return max(cv2.meanStdDev(scaled)[1].ravel().tolist())


def structure(scaled: Frame) -> tuple[float, float]:
    """Return the contrast between large patches beyond what noise explains, and the brightness."""
    samples = cv2.resize(scaled, (SAMPLES, SAMPLES), interpolation=cv2.INTER_NEAREST)
    cells = cv2.resize(samples, (CELLS, CELLS), interpolation=cv2.INTER_AREA)
    # Twice what noise leaves in a cell's mean, and what rounding it to a byte can.
    noise = 2 * contrast(samples) ** 2 / (SAMPLES / CELLS) ** 2 + 0.25
    return math.sqrt(max(0, contrast(cells) ** 2 - noise)), max(cv2.mean(cells))


class Featureless(BaseModel, frozen=True):
    """A frame with less `structure` than this is blank, unless it is as bright as `plain_from`."""

    structure: float
    plain_from: float | None
    """None where good parts are known to show more than that."""

    @classmethod
    def learn(cls, frames: Iterable[Frame], has_good_parts: bool) -> Self:
        flattest, darkest = np.min([structure(frame) for frame in frames], axis=0).tolist()
        may_be_plain = not has_good_parts or flattest / 3 < LEAST_STRUCTURE
        return cls(
            structure=round(max(flattest / 3, LEAST_STRUCTURE), 2),
            plain_from=math.floor(0.7 * darkest) if may_be_plain else None,
        )

    def fits(self, scaled: Frame) -> bool:
        found, brightness = structure(scaled)
        return found < self.structure and (self.plain_from is None or brightness < self.plain_from)


def least_contrast(frames: Iterable[Frame]) -> float:
    """Return the contrast under which a frame is blank: never 0, so that one flat colour is."""
    return round(max(0.1, min(SENSOR_NOISE, min(map(contrast, frames)) / 2)), 2)
