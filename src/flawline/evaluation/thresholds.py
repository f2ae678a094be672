"""Chooses the score thresholds that leave the most room under both rate limits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt
from scipy.special import expit

from flawline.core.boxes import Floats
from flawline.core.dataset import Split
from flawline.core.params import GateParams
from flawline.evaluation.rates import Flags, Parts, upper_bound
from flawline.runtime.bundle import Thresholds

# Even in log-odds, from 0.005 to 0.95.
GRID = expit(np.linspace(-5.3, 2.95, 67)).round(4)
# Without good parts nothing speaks for a high threshold, so it stays at the customary one or under.
HIGHEST_UNOPPOSED = 0.25


def choose_thresholds(val: Split, best_scores: Floats, limits: GateParams) -> Thresholds:
    """Choose from each `val` frame's best score for each class (frames × classes)."""
    confirms = np.isin(val.classes, val.info.good_classes)
    defect_score = best_scores[:, ~confirms].max(axis=1, initial=0)
    confirm_score = best_scores[:, confirms].max(axis=1, initial=0)
    confirm_grid = GRID if confirms.any() else np.zeros(1)
    # frames × defect thresholds × confirm thresholds
    rejected = (defect_score[:, None, None] >= GRID[:, None]) | (
        confirm_score[:, None, None] < confirm_grid
    )
    parts = Parts(val)
    row, column = _choose(parts.escapes(rejected), parts.false_rejects(rejected), limits)
    return Thresholds(defect=GRID[row], confirm=GRID[column] if confirms.any() else None)


def _choose(escapes: Flags, false_rejects: Flags, limits: GateParams) -> tuple[int, int]:
    escape_load, escapes_met = _load(escapes, limits.max_escape_rate)
    reject_load, rejects_met = _load(false_rejects, limits.max_false_reject_rate)
    # One set right at the limit would fail on new parts half of the time.
    few_escapes = escape_load <= max(0.5, escape_load.min())
    if not len(false_rejects):
        low = np.broadcast_to(GRID[:, None] <= HIGHEST_UNOPPOSED, few_escapes.shape)
        return _middle(_best(few_escapes & low, np.broadcast_to(-GRID[:, None], low.shape)))
    if (both := escapes_met & rejects_met).any():
        return _middle(_best(both, np.maximum(escape_load, reject_load), escape_load + reject_load))
    return _middle(_best(few_escapes, reject_load, escape_load))


def _load(wrong: Flags, limit: float) -> tuple[NDArray[Any], Flags]:
    """Return, for each setting, the share of the limit that the bound takes, and if it is met."""
    errors, parts = wrong.sum(axis=0), len(wrong)
    return upper_bound(errors, parts) / limit, errors <= limit * parts


def _best(allowed: Flags, *costs: NDArray[Any]) -> Flags:
    for cost in costs:
        allowed = allowed & (cost == cost[allowed].min())
    return allowed


def _middle(tied: Flags) -> tuple[int, int]:
    """Return the setting that is farthest from any worse one."""
    # An axis of one setting has no ends to keep away from.
    margins = [(1, 1) if side > 1 else (0, 0) for side in tied.shape]
    depth = distance_transform_edt(np.pad(tied, margins))
    deepest = np.argwhere(depth == depth.max()) - [before for before, _ in margins]
    row, column = deepest[len(deepest) // 2]
    return int(row), int(column)
