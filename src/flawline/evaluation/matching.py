"""Which box answers which label: the confusion matrix, and the papers' precision and recall."""

from collections.abc import Mapping, Sequence

import numpy as np
from faster_coco_eval.core import mask

from flawline.core.boxes import Ints, to_xywh
from flawline.core.dataset import LabelledImage, Split
from flawline.evaluation.coco import Prediction, true_positives
from flawline.evaluation.rates import Flags
from flawline.runtime.verdict import Detection, Verdict

MATCH_IOU = 0.5


def precision_and_recall(
    truth: Split, predictions: Sequence[Prediction]
) -> tuple[float, float] | tuple[None, None]:
    """Return both as means over the labelled classes, at the one score where mean F1 peaks."""
    labels = np.array([note.category_id for note in truth.annotations])
    if not len(labels):
        return None, None
    hits = true_positives(truth, predictions)
    if not hits.any():
        return 0.0, 0.0
    scores = np.array([row["score"] for row in predictions])
    categories = np.array([row["category_id"] for row in predictions])
    cuts = np.unique(scores[hits])

    def count_from_each_cut(chosen: Flags) -> Ints:
        return chosen.sum() - np.searchsorted(np.sort(scores[chosen]), cuts)

    present, true = np.unique(labels, return_counts=True)
    found = np.column_stack([count_from_each_cut(categories == own) for own in present])
    right = np.column_stack([count_from_each_cut(hits & (categories == own)) for own in present])
    best = (right / (found + true)).mean(axis=1).argmax()
    precision, recall = right[best] / np.maximum(found[best], 1), right[best] / true
    return float(precision.mean()), float(recall.mean())


def confusion_matrix(truth: Split, verdicts: Mapping[int, Verdict]) -> Ints:
    """Count boxes by true class (rows) and by class in the verdicts; the last of each is none."""
    classes = truth.classes
    counts = np.zeros((len(classes) + 1, len(classes) + 1), np.int64)
    for item in truth.labelled():
        found = [d for d in verdicts[item.image.id].detections if d.label in classes]
        for true, said in _pairs(item, found, [classes.index(d.label) for d in found]):
            counts[true, said] += 1
    return counts


def _pairs(item: LabelledImage, found: list[Detection], said: list[int]) -> list[tuple[int, int]]:
    """Pair boxes one to one, those of one class first, as class indices with -1 for none."""
    true = item.classes.tolist()
    missed, spare, pairs = dict(enumerate(true)), dict(enumerate(said)), []
    if true and said:
        corners = np.array([d.box for d in found], np.float32)
        iou = mask.iou(to_xywh(item.xyxy).tolist(), to_xywh(corners).tolist(), [0] * len(said))
        close = np.argwhere(iou >= MATCH_IOU).tolist()
        for *_, i, j in sorted((true[i] != said[j], -iou[i, j], i, j) for i, j in close):
            if i in missed and j in spare:
                pairs.append((missed.pop(i), spare.pop(j)))
    return pairs + [(own, -1) for own in missed.values()] + [(-1, own) for own in spare.values()]
