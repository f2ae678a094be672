"""A bundle's mistakes by kind of defect, and what other thresholds would have made of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from flawline.evaluation.evidence import Evidence
from flawline.evaluation.rates import Rate, rate_of
from flawline.runtime.bundle import Manifest


class Setting(NamedTuple):
    threshold: float
    escapes: Rate | None
    false_rejects: Rate | None


def escapes_by_defect(evidence: Evidence) -> dict[str, Rate]:
    """Return the escape rate among the parts that have each kind of defect."""
    truth, rates = evidence.truth, {}
    for category in truth.categories:
        images = {note.image_id for note in truth.annotations if note.category_id == category.id}
        if images and category.name not in truth.info.good_classes:
            own = evidence.only(images)
            rates[category.name] = rate_of(own.parts.escapes(own.rejected))
    return {name: rate for name, rate in rates.items() if rate}


def best_defect_scores(evidence: Evidence, manifest: Manifest) -> dict[int, float]:
    """Return each image's best score for any defect, by its id."""
    good, classes = manifest.good_classes, evidence.truth.classes
    # The verdicts too, since predictions leave out the classes that the test split lacks.
    best = {
        image_id: max((d.score for d in verdict.detections if d.label not in good), default=0)
        for image_id, verdict in evidence.trial.verdicts.items()
    }
    for row in evidence.predictions:
        if classes[row["category_id"] - 1] not in good:
            best[row["image_id"]] = max(best[row["image_id"]], row["score"])
    return best


def trade_off(evidence: Evidence, manifest: Manifest, thresholds: Sequence[float]) -> list[Setting]:
    """Return both rates at each defect threshold, with that for good parts left as it is."""
    best, good = best_defect_scores(evidence, manifest), set(manifest.good_classes)
    rejected = np.empty((len(evidence.truth.images), len(thresholds)), bool)
    for row, image in zip(rejected, evidence.truth.images, strict=True):
        verdict = evidence.trial.verdicts[image.id]
        labels = {found.label for found in verdict.detections}
        unjudged = verdict.verdict == "reject" and not labels
        unconfirmed = bool(good) and not labels & good
        row[:] = unjudged or unconfirmed or best[image.id] >= np.array(thresholds)
    escapes, scrapped = evidence.parts.escapes(rejected), evidence.parts.false_rejects(rejected)
    return [
        Setting(threshold, rate_of(escapes[:, index]), rate_of(scrapped[:, index]))
        for index, threshold in enumerate(thresholds)
    ]
