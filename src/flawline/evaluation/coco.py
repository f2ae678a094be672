"""COCO's average precision, computed by faster-coco-eval."""

from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster
from numpy.typing import NDArray
from pydantic import BaseModel

from flawline.core.boxes import Detections, to_xywh
from flawline.core.dataset import Split
from flawline.runtime.verdict import Detection

MIN_SCORE = 0.001
"""Detections down to this score count towards average precision."""
RECALLS = np.linspace(0, 1, 101)
SIZES = ("small", "medium", "large")


class Prediction(TypedDict):
    """A row of a COCO results file."""

    image_id: int
    category_id: int
    bbox: list[float]
    score: float


class ClassAccuracy(BaseModel):
    """None where the split has no box of the class."""

    ap50: float | None
    ap50_95: float | None
    boxes: int


class Accuracy(BaseModel):
    map50: float | None
    map50_95: float | None
    per_class: dict[str, ClassAccuracy]
    per_size: dict[str, float | None]
    """AP50 for boxes under 32², up to 96², and over 96² pixels."""


def to_predictions(image_id: int, found: Detections) -> list[Prediction]:
    rows = zip(
        found.classes.tolist(), to_xywh(found.xyxy).tolist(), found.scores.tolist(), strict=True
    )
    return [
        Prediction(image_id=image_id, category_id=index + 1, bbox=bbox, score=score)
        for index, bbox, score in rows
    ]


def named_predictions(truth: Split, image_id: int, found: Sequence[Detection]) -> list[Prediction]:
    """Return an inspector's detections as rows, less those of classes that the split lacks."""
    category_ids = {category.name: category.id for category in truth.categories}
    return [
        Prediction(
            image_id=image_id,
            category_id=category_ids[item.label],
            bbox=[x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)],
            score=item.score,
        )
        for item in found
        if item.label in category_ids
        for x1, y1, x2, y2 in [item.box]
    ]


class CocoScores:
    """Predictions matched to a split's true boxes."""

    def __init__(self, truth: Split, predictions: Sequence[Prediction]) -> None:
        self._truth = truth
        run = _evaluate(truth, predictions, np.linspace(0.5, 0.95, 10))
        # IoU × recall × class × size, at up to 100 detections an image; -1 where nothing is true.
        self._precision = run.eval["precision"][..., -1]

    def accuracy(self) -> Accuracy:
        precision = self._precision
        boxes = [note.category_id - 1 for note in self._truth.annotations]
        return Accuracy(
            map50=_mean(precision[0, :, :, 0]),
            map50_95=_mean(precision[..., 0]),
            per_class={
                name: ClassAccuracy(
                    ap50=_mean(precision[0, :, index, 0]),
                    ap50_95=_mean(precision[:, :, index, 0]),
                    boxes=boxes.count(index),
                )
                for index, name in enumerate(self._truth.classes)
            },
            per_size={size: _mean(precision[0, :, :, i]) for i, size in enumerate(SIZES, 1)},
        )

    def precision_curves(self) -> dict[str, list[float]]:
        """Return the precision at IoU 0.5 for each of `RECALLS`, for each class with a true box."""
        curves = zip(self._truth.classes, self._precision[0, :, :, 0].T.tolist(), strict=True)
        return {name: curve for name, curve in curves if curve[0] >= 0}


def map50(truth: Split, predictions: Sequence[Prediction]) -> float | None:
    """Return what `CocoScores` would, for a fraction of its work."""
    return _mean(_evaluate(truth, predictions, np.array([0.5])).eval["precision"][..., -1])


def true_positives(truth: Split, predictions: Sequence[Prediction]) -> NDArray[np.bool_]:
    """Return whether each prediction is matched to a true box at IoU 0.5."""
    pairs = _evaluate(truth, predictions, np.array([0.5])).eval["matched"]
    hits = np.zeros(len(predictions), bool)
    hits[[int(pair.partition("_")[0]) - 1 for pair in pairs]] = True
    return hits


def _evaluate(
    truth: Split, predictions: Sequence[Prediction], ious: NDArray[Any]
) -> COCOeval_faster:
    document = truth.model_dump(mode="json")
    results = [
        {**row, "id": number, "area": row["bbox"][2] * row["bbox"][3], "iscrowd": 0}
        for number, row in enumerate(predictions, 1)
    ]
    run = COCOeval_faster(COCO(document), COCO({**document, "annotations": results}), "bbox")
    run.params.iouThrs = ious
    if len(ious) == 1:  # the matches of all size ranges would be reported as one
        run.params.areaRng, run.params.areaRngLbl = run.params.areaRng[:1], ["all"]
    run.evaluate()
    run.accumulate()
    return run


def _mean(precision: NDArray[Any]) -> float | None:
    measured = precision[precision >= 0]
    return float(measured.mean()) if measured.size else None
