"""Paired statistics for a challenger and a champion that ran on the same images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr

from flawline.core.dataset import Split
from flawline.evaluation.coco import RECALLS, Prediction, true_positives
from flawline.evaluation.rates import CONFIDENCE, Flags

RESAMPLES = 1000


class ResampledMap:
    """A model's mAP50 under any reweighting of the split's groups. Boxes are matched once."""

    def __init__(
        self, truth: Split, predictions: Sequence[Prediction], category_ids: Sequence[int]
    ) -> None:
        names, indices = np.unique([image.group for image in truth.images], return_inverse=True)
        group_of = dict(zip((image.id for image in truth.images), indices, strict=True))
        self.groups = len(names)
        ranked = sorted(predictions, key=lambda row: (-row["score"], row["image_id"]))
        hits = true_positives(truth, ranked)
        groups = np.array([group_of[row["image_id"]] for row in ranked], np.int64)
        categories = np.array([row["category_id"] for row in ranked], np.int64)
        self._classes = []
        for category in category_ids:
            true = [group_of[n.image_id] for n in truth.annotations if n.category_id == category]
            own = categories == category
            self._classes.append((np.array(true, np.int64), groups[own], np.flatnonzero(hits[own])))

    def __call__(self, weights: NDArray[Any]) -> float:
        """Return mAP50 with each group counted `weights` times; NaN if no true box is left."""
        precisions = []
        for true_groups, found_groups, hit_ranks in self._classes:
            if not (true := weights[true_groups].sum()):
                continue
            found = weights[found_groups]
            # Precision peaks at hits, so the curve between them is not needed.
            hits, tried = found[hit_ranks].cumsum(), found.cumsum()[hit_ranks]
            envelope = np.maximum.accumulate((hits / np.maximum(tried, 1))[::-1])[::-1]
            precisions.append(np.append(envelope, 0)[np.searchsorted(hits / true, RECALLS)].mean())
        return float(np.mean(precisions)) if precisions else np.nan


def map_gain(challenger: ResampledMap, champion: ResampledMap) -> tuple[float, float]:
    """Return the gain in mAP50, and its lower 95% bound by a paired bootstrap over groups."""
    groups = challenger.groups
    as_is = np.ones(groups, np.int64)
    draws = np.random.default_rng(0).multinomial(groups, as_is / groups, RESAMPLES)
    gains = [challenger(weights) - champion(weights) for weights in draws]
    return challenger(as_is) - champion(as_is), float(np.nanquantile(gains, 1 - CONFIDENCE))


def chance_of_being_so_much_worse(challenger_wrong: Flags, champion_wrong: Flags) -> float:
    """Return the one-sided p-value of McNemar's exact test, from a flag per part."""
    better = int((champion_wrong & ~challenger_wrong).sum())
    worse = int((challenger_wrong & ~champion_wrong).sum())
    return float(bdtr(better, better + worse, 0.5)) if worse else 1.0
