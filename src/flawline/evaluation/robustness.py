"""How a bundle's accuracy and verdicts hold when the camera's picture is degraded."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from flawline.core.dataset import CocoAnnotation, CocoImage, Split
from flawline.core.images import read_image
from flawline.core.progress import progress
from flawline.core.sampling import spread
from flawline.evaluation.coco import MIN_SCORE, Prediction, map50, named_predictions
from flawline.evaluation.degradations import CLEAN, DEGRADATIONS
from flawline.evaluation.rates import Flags, Parts
from flawline.runtime.inspector import Inspector

MOST_IMAGES = 200
# Large frames take long, so fewer of them are used.
MOST_PIXELS, LEAST_IMAGES = 200_000_000, 20


class Degraded(BaseModel):
    """What one degradation does. Compare it with the entry `clean`, which has the same images."""

    map50: float | None
    changed_verdicts: float
    """The share of the images whose verdict is not that on the clean image."""
    escape_rate: float | None = None
    false_reject_rate: float | None = None


class _Seen(NamedTuple):
    rejected: bool
    predictions: list[Prediction]
    moved_xy: tuple[int, int]


def robustness_sample(test: Split) -> Split:
    """Return the images to degrade, with each mix of classes in its share."""
    pixels = sum(image.width * image.height for image in test.images)
    affordable = max(LEAST_IMAGES, len(test.images) * MOST_PIXELS // pixels)
    by_kind = sorted(test.labelled(), key=lambda item: sorted(set(item.classes.tolist())))
    return test.only({item.image.id for item in spread(by_kind, min(MOST_IMAGES, affordable))})


def measure_robustness(inspector: Inspector, dataset: Path, sample: Split) -> dict[str, Degraded]:
    if inspector.threads > 1:  # a thread for each frame is quicker than all of them on one
        inspector = Inspector(inspector.bundle, inspector.threads, inspector.engine, parallel=True)

    def examine(image: CocoImage) -> list[_Seen]:
        frame, seen = read_image(dataset / image.file_name), []
        for degrade in DEGRADATIONS.values():
            degraded, moved_xy = degrade(frame, image.hash)
            verdict, found = inspector.examine(degraded, image.source, MIN_SCORE)
            predictions = named_predictions(sample, image.id, found)
            seen.append(_Seen(verdict.verdict == "reject", predictions, moved_xy))
        return seen

    with ThreadPoolExecutor(inspector.threads) as pool:
        examined = pool.map(examine, sample.images)
        rows = list(progress(examined, "degrading", total=len(sample.images), unit="image"))
    columns = dict(zip(DEGRADATIONS, zip(*rows, strict=True), strict=True))
    return {name: _sum_up(sample, seen, columns[CLEAN]) for name, seen in columns.items()}


def _sum_up(sample: Split, degraded: Sequence[_Seen], clean: Sequence[_Seen]) -> Degraded:
    images = {image.id: (image, seen) for image, seen in zip(sample.images, degraded, strict=True)}
    notes = [_follow(note, *images[note.image_id]) for note in sample.annotations]
    truth = sample.model_copy(update={"annotations": [note for note in notes if note]})
    rejected, parts = np.array([seen.rejected for seen in degraded]), Parts(sample)
    return Degraded(
        map50=map50(truth, [row for seen in degraded for row in seen.predictions]),
        changed_verdicts=float((rejected != [seen.rejected for seen in clean]).mean()),
        escape_rate=_share(parts.escapes(rejected)),
        false_reject_rate=_share(parts.false_rejects(rejected)),
    )


def _follow(note: CocoAnnotation, image: CocoImage, seen: _Seen) -> CocoAnnotation | None:
    """Move a true box with its picture; None if it has left the frame."""
    (dx, dy), (x, y, width, height) = seen.moved_xy, note.bbox
    if not (dx or dy):
        return note
    x1, x2 = max(x + dx, 0), min(x + dx + width, image.width)
    y1, y2 = max(y + dy, 0), min(y + dy + height, image.height)
    in_view = x2 > x1 and y2 > y1
    return note.model_copy(update={"bbox": (x1, y1, x2 - x1, y2 - y1)}) if in_view else None


def _share(wrong: Flags) -> float | None:
    return float(wrong.mean()) if len(wrong) else None
