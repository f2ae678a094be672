"""Whether a signal or a rate has changed: enough to matter, beyond chance, and beyond its lots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from evidently.legacy.calculations.stattests import ks_stat_test
from evidently.legacy.core import ColumnType
from numpy.typing import NDArray
from scipy.stats import hypergeom

from flawline.monitoring.lots import Values, wander

Flags = NDArray[np.bool_]

LEVEL_TEST = ks_stat_test
WANDERS = 3.0
"""A change must exceed this many of the standard errors that lots add."""
TAIL, FAR_TAIL, TAIL_TOLERANCE = 0.05, 0.01, 1.5
ODDS = 2.5
"""A rate's odds must grow this many times. Twice as many count however the baseline wandered."""


@dataclass(frozen=True)
class Strictness:
    alpha: float
    """The chance of a false alarm that all the tests made with this may have between them."""
    tolerance: float
    """Multiplies the least change that matters."""

    def share(self, part: float) -> Strictness:
        return Strictness(self.alpha * part, self.tolerance)


@dataclass(frozen=True)
class Change:
    size: float
    everywhere: bool = True
    """False if it shows only in the highest or lowest frames."""


def level_change(
    baseline: Values, window: Values, least: float, wandering: float, strictness: Strictness
) -> Change | None:
    """Test the mean, then each tail: a flicker, or a shift of parts that lie anywhere."""
    least *= strictness.tolerance
    alpha = strictness.alpha / 3
    size, limit = float(window.mean() - baseline.mean()), max(least, WANDERS * wandering)
    if abs(size) > limit:
        columns = pd.Series(baseline), pd.Series(window)
        if LEVEL_TEST(*columns, ColumnType.Numerical, alpha).drifted:
            return Change(size)
    limit = TAIL_TOLERANCE * least + WANDERS * wandering
    baseline, window = np.sort(baseline), np.sort(window)
    for side in (1, -1):
        before, now = side * baseline[::side], side * window[::side]
        size, far = _below(now, TAIL) - _below(before, TAIL), _below(before, FAR_TAIL)
        if size > limit and _chance_of_rise(before > far, now > far) < alpha:
            return Change(side * size, everywhere=False)
    return None


def _below(rising: Values, top_share: float) -> float:
    return float(rising[-1 - int(top_share * len(rising))])


def has_risen(baseline: Flags, window: Flags, least: float, strictness: Strictness) -> bool:
    """`least` is the smallest rise in the share of frames that matters."""
    before = baseline.mean()

    def rise_at(odds: float) -> float:
        return before * odds / (1 + before * (odds - 1)) - before

    odds = 1 + (ODDS - 1) * strictness.tolerance
    wandering = wander(baseline[:, None].astype(float), window[:, None].astype(float)).item()
    limit = max(
        least * strictness.tolerance, rise_at(odds), min(WANDERS * wandering, rise_at(2 * odds))
    )
    return (
        bool(window.mean() - before > limit)
        and _chance_of_rise(baseline, window) < strictness.alpha
    )


def _chance_of_rise(baseline: Flags, window: Flags) -> float:
    """Fisher's exact test, one-sided. Evidently's tests of shares fail on rare events."""
    frames, flagged = len(baseline) + len(window), baseline.sum() + window.sum()
    return float(hypergeom.sf(window.sum() - 1, frames, flagged, len(window)))
