"""Escape and false-reject rates, counted in parts, with exact upper bounds."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from scipy.special import betaincinv, stdtrit

from flawline.core.dataset import Split

CONFIDENCE = 0.95
# Fewer batches than this say next to nothing of how batches differ.
FEWEST_BATCHES = 5
Flags = NDArray[np.bool_]


class Rate(BaseModel):
    value: float
    upper: float
    """One-sided 95% Clopper-Pearson bound, which takes the parts to be independent."""
    n: int

    @property
    def errors(self) -> int:
        return round(self.value * self.n)


def upper_bound(errors: ArrayLike, parts: float) -> NDArray[Any]:
    errors = np.asarray(errors)
    bound = betaincinv(errors + 1, np.where(errors < parts, parts - errors, 1), CONFIDENCE)
    return np.where(errors < parts, bound, 1.0)


def rate_of(wrong: Flags) -> Rate | None:
    """Return the rate of a flag per part, or None without parts."""
    if not len(wrong):
        return None
    upper = float(upper_bound(wrong.sum(), len(wrong)))
    return Rate(value=float(wrong.mean()), upper=upper, n=len(wrong))


def design_effect(wrong: Flags, groups: NDArray[Any]) -> float:
    """Return how many of these parts tell as much as one independent part.

    It is over 1 where mistakes come in batches. This is Korn and Graubard's effective sample size.
    """
    _, batch, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    parts, batches = len(wrong), len(sizes)
    if batches == parts or batches < FEWEST_BATCHES or not 0 < wrong.sum() < parts:
        return 1.0
    rate = wrong.mean()
    surplus = np.bincount(batch, wrong) - rate * sizes
    spread = (surplus**2).sum() * batches / (batches - 1) / (parts * rate * (1 - rate))
    doubt = stdtrit(batches - 1, CONFIDENCE) / stdtrit(parts - 1, CONFIDENCE)
    return float(max(spread, 1) * doubt**2)


def parts_needed(value: float, limit: float, most: int = 1_000_000) -> int | None:
    """Return about how many parts bring the bound under `limit` if the rate stays at `value`."""
    parts = 1
    while upper_bound(value * parts, parts) > limit:
        parts = math.ceil(parts * 1.002)
        if parts > most:
            return None
    return parts


class Parts:
    """Turns verdicts on a split's frames into mistakes on its parts.

    A part counts once however many frames show it, and is a mistake if any of them is.
    """

    def __init__(self, split: Split) -> None:
        good = {c.id for c in split.categories if c.name in split.info.good_classes}
        flawed = {note.image_id for note in split.annotations if note.category_id not in good}
        self.defective: Flags = np.array([image.id in flawed for image in split.images], bool)
        self._names = np.array([image.part for image in split.images])
        self._groups = np.array([image.group for image in split.images])

    def __len__(self) -> int:
        return len(np.unique(self._names))

    def groups(self, frames: Flags) -> NDArray[Any]:
        """Return the group of each part that the frames show, in the order of `any_frame`."""
        return self._groups[frames][np.unique(self._names[frames], return_index=True)[1]]

    def escapes(self, rejected: Flags) -> Flags:
        """From a row per frame, return a row per defective part."""
        return self.any_frame(~rejected, self.defective)

    def false_rejects(self, rejected: Flags) -> Flags:
        """From a row per frame, return a row per good part."""
        return self.any_frame(rejected, ~self.defective)

    def any_frame(self, wrong: Flags, frames: Flags) -> Flags:
        """Return a row for each part that the chosen frames show."""
        names, part_of_frame = np.unique(self._names[frames], return_inverse=True)
        per_part = np.zeros((len(names), *wrong.shape[1:]), bool)
        rows, *columns = np.nonzero(wrong[frames])
        per_part[part_of_frame[rows], *columns] = True
        return per_part
