"""How far a window's mean may wander because parts come in lots, and light changes by the day.

Frames of one lot are alike, so a test that takes them as independent finds every new lot
significant. The baseline shows how much lots differ, and each stretch how many of them it holds.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

Values = NDArray[np.float64]

LEAST_BLOCK = 5
CONFIDENCE = 0.999
MOST_FRAMES_OF_A_PART = 16
ALIKE, APART = 0.6, 0.85
"""Shares of the squared distance between the places of unrelated parts."""


class _Lots(NamedTuple):
    between: Values
    """The variance of each column from lot to lot; 0 where none can be shown."""
    within: Values
    number: float


def wander(baseline: Values, window: Values) -> Values:
    """Return the standard error that lots add to the change in each column's mean.

    Rows are frames, in order of time.
    """
    block = max(LEAST_BLOCK, min(len(window) // 10, len(baseline) // 40))
    before, now = _lots(baseline, block), _lots(window, block)
    # A window that varies as much as the baseline has met many lots, and one that does not, one.
    met = np.maximum(window.var(axis=0) - before.within, 0)
    unmet = np.maximum(before.between - 2 * met, before.between / now.number)
    return np.sqrt(before.between / before.number + unmet)


def frames_per_part(places: Values) -> int:
    """Return how many frames in a row show one part, from where in each of them the part lies."""
    gaps = np.array(
        [
            ((places[lag:] - places[:-lag]) ** 2).mean(axis=0)
            for lag in range(1, 2 * MOST_FRAMES_OF_A_PART)
        ]
    )
    unrelated = gaps[MOST_FRAMES_OF_A_PART:].mean(axis=0)
    lags = 1 + (gaps >= APART * unrelated).argmax(axis=0)
    return min(int(lags.max(where=gaps[0] < ALIKE * unrelated, initial=1)), MOST_FRAMES_OF_A_PART)


def _lots(values: Values, block: int) -> _Lots:
    count = len(values) // block
    blocks = values[: count * block].reshape(count, block, -1)
    means, within = blocks.mean(axis=1), blocks.var(axis=1, ddof=1).mean(axis=0)
    seen, by_chance = means.var(axis=0, ddof=1), within / block
    shown = seen > by_chance * fdtri(count - 1, count * (block - 1), CONFIDENCE) + 1e-12
    between = np.where(shown, seen - by_chance, 0)
    if not shown.any():
        return _Lots(between, within, np.inf)
    # Each change of lot adds, on average, twice the lots' variance to the squared steps.
    steps = (np.diff(means, axis=0) ** 2).sum(axis=0) - 2 * (count - 1) * by_chance
    number = float(np.clip(1 + np.median(steps[shown] / (2 * between[shown])), 2, count))
    return _Lots(between * number / (number - 1), within, number)
