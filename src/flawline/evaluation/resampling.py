"""mAP50 under any reweighting of a split's groups. Boxes are matched once."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from flawline.core.boxes import Ints
from flawline.core.dataset import Split
from flawline.evaluation.coco import RECALLS, Prediction, true_positives
from flawline.evaluation.rates import Flags

Doubles = NDArray[np.float64]
# A box cannot be matched with less; the slack leaves close calls to COCO's own matcher.
LEAST_IOU = 0.5 - 1e-6


class ResampledAp:
    """One class's AP50, from the group of each true box and of each detection, best first."""

    def __init__(self, true_groups: Ints, found_groups: Ints, hits: Flags, groups: int) -> None:
        self._true = np.bincount(true_groups, minlength=groups)
        self._hit_groups = found_groups[hits]
        # Precision peaks at hits, so each detection is counted with the next hit, if there is one.
        next_hit: Ints = np.cumsum(hits, dtype=np.int64) - hits
        counted = next_hit < len(self._hit_groups)
        self._tried = csr_array(
            (np.ones(counted.sum()), (next_hit[counted], found_groups[counted])),
            (len(self._hit_groups), groups),
        )

    def __call__(self, weights: Doubles) -> Doubles:
        """Return the AP for each column of weights (groups × resamples); NaN with no true box."""
        true = self._true @ weights
        hits, tried = (
            weights[self._hit_groups].cumsum(axis=0),
            (self._tried @ weights).cumsum(axis=0),
        )
        envelope = np.maximum.accumulate((hits / np.maximum(tried, 1))[::-1], axis=0)[::-1]
        # How many of COCO's recall levels each hit reaches: as a search would say, but faster.
        recall = hits / np.maximum(true, 1)
        nearest = (recall * (len(RECALLS) - 1) + 0.5).astype(np.intp)
        reached = nearest + (RECALLS[nearest] <= recall)
        area = (envelope * np.diff(reached, axis=0, prepend=0)).sum(axis=0)
        return np.where(true > 0, area / len(RECALLS), np.nan)


class ResampledMap:
    def __init__(self, classes: Sequence[ResampledAp], groups: int) -> None:
        self.classes, self.groups = classes, groups

    @classmethod
    def of(
        cls, truth: Split, predictions: Sequence[Prediction], category_ids: Sequence[int]
    ) -> Self:
        names, indices = np.unique([image.group for image in truth.images], return_inverse=True)
        group_of = dict(zip((image.id for image in truth.images), indices.tolist(), strict=True))
        true, found = _Boxes([dict(n) for n in truth.annotations]), _Boxes(predictions)
        hits = np.zeros(len(predictions), bool)
        # Most detections lie on no true box; leaving them out saves most of the matching.
        near = _overlapping(found, true, len(truth.categories) + 1)
        if len(near):
            hits[near] = true_positives(truth, [predictions[index] for index in near])
        ranks = np.lexsort((found.images, -np.array([row["score"] for row in predictions])))
        true_groups, found_groups = (
            np.array([group_of[image] for image in boxes.images.tolist()], np.int64)
            for boxes in (true, found)
        )
        classes = []
        for category in category_ids:
            own = ranks[found.categories[ranks] == category]
            labels = true_groups[true.categories == category]
            classes.append(ResampledAp(labels, found_groups[own], hits[own], len(names)))
        return cls(classes, len(names))

    def __call__(self, weights: Doubles) -> Doubles:
        """Return mAP50 for each column of weights, over the classes that have a true box in it."""
        each = np.array([ap(weights) for ap in self.classes])
        present = (~np.isnan(each)).sum(axis=0)
        return np.nansum(each, axis=0) / np.where(present, present, np.nan)

    @property
    def by_class(self) -> list[float]:
        as_is = np.ones((self.groups, 1))
        return [float(ap(as_is)[0]) for ap in self.classes]

    @property
    def value(self) -> float:
        return float(np.nanmean(self.by_class))


class _Boxes:
    def __init__(self, rows: Sequence[Any]) -> None:
        self.images = np.array([row["image_id"] for row in rows], np.int64)
        self.categories = np.array([row["category_id"] for row in rows], np.int64)
        self.xywh = np.array([row["bbox"] for row in rows], float).reshape(-1, 4)


def _overlapping(found: _Boxes, true: _Boxes, categories: int) -> Ints:
    """Return the indices of the detections that overlap a true box of their image and class."""
    found_keys, true_keys = (b.images * categories + b.categories for b in (found, true))
    order = np.argsort(true_keys)
    first = np.searchsorted(true_keys[order], found_keys)
    counts = np.searchsorted(true_keys[order], found_keys, side="right") - first
    near, rows = np.zeros(len(found_keys), bool), np.arange(len(found_keys))
    for nth in range(counts.max(initial=0)):
        rows = rows[(counts[rows] > nth) & ~near[rows]]
        a, b = found.xywh[rows], true.xywh[order[first[rows] + nth]]
        far_corner = np.minimum(a[:, :2] + a[:, 2:], b[:, :2] + b[:, 2:])
        common = (far_corner - np.maximum(a[:, :2], b[:, :2])).clip(min=0).prod(axis=1)
        either = a[:, 2:].prod(axis=1) + b[:, 2:].prod(axis=1) - common
        near[rows] = common >= LEAST_IOU * either
    return np.flatnonzero(near)
