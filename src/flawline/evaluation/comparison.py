"""Paired statistics for a challenger and a champion that ran on the same images."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, ndtr, stdtrit

from flawline.evaluation.rates import Flags
from flawline.evaluation.resampling import ResampledMap

RESAMPLES = 1000
# A bootstrap's bound is itself an estimate. Cut at 5%, it let 6% of worse models through in
# benchmarks/gate_errors.py, so it is cut further out to keep its promise of 95%.
TAIL = 0.035
# Resamples are scored in batches of about this many weights, which fit a processor's cache.
WEIGHTS_AT_ONCE = 30_000


class Gain(NamedTuple):
    """A lead in mAP50. Each bound is one-sided, at 95%."""

    value: float
    lower: float
    upper: float

    def growth_needed(self, margin: float) -> float:
        """Return by what factor the test split must grow for `lower` to clear `-margin`."""
        return ((self.value - self.lower) / (self.value + margin)) ** 2


def map_gain(challenger: ResampledMap, champion: ResampledMap) -> Gain:
    """Return the challenger's lead, with bounds from a paired bootstrap over groups."""
    groups, random = challenger.groups, np.random.default_rng(0)
    batches = min(math.ceil(RESAMPLES * groups / WEIGHTS_AT_ONCE), RESAMPLES)
    gains = []
    for batch in np.array_split(np.arange(RESAMPLES), batches):
        drawn = random.integers(groups, size=(groups, len(batch)))
        cells = (drawn * len(batch) + np.arange(len(batch))).ravel()
        weights = np.bincount(cells, minlength=drawn.size).reshape(drawn.shape).astype(float)
        gains.append(challenger(weights) - champion(weights))
    # Plain percentiles are too narrow with few groups, as a z-interval is beside Student's.
    tail = ndtr(stdtrit(groups - 1, TAIL) * math.sqrt(groups / (groups - 1)))
    lower, upper = np.nanquantile(np.concatenate(gains), [tail, 1 - tail]).tolist()
    return Gain(challenger.value - champion.value, lower, upper)


def chance_of_being_so_much_worse(challenger_wrong: Flags, champion_wrong: Flags) -> float:
    """Return the one-sided p-value of McNemar's exact test, from a flag per part."""
    better = int((champion_wrong & ~challenger_wrong).sum())
    worse = int((challenger_wrong & ~champion_wrong).sum())
    return float(bdtr(better, better + worse, 0.5)) if worse else 1.0
