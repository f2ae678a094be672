"""The evaluation report, and the curves that `dvc plots show` draws."""

from itertools import compress
from pathlib import Path
from typing import Any

from flawline.core.images import read_image
from flawline.core.records import write_csv
from flawline.core.sampling import spread
from flawline.evaluation.coco import RECALLS
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.rates import Flags
from flawline.reports.page import write_report
from flawline.runtime.bundle import Manifest

MOST_PICTURES = 12


def write_evaluation_report(folder: Path, evidence: Evidence, manifest: Manifest) -> None:
    curves = evidence.scores.precision_curves()
    write_csv(
        folder / "precision_recall.csv",
        ["class", "recall", "precision"],
        (
            {"class": name, "recall": round(recall, 2), "precision": round(precision, 4)}
            for name, curve in curves.items()
            for recall, precision in zip(RECALLS.tolist(), curve, strict=True)
        ),
    )
    defective, rejected = evidence.parts.defective, evidence.rejected
    write_report(
        folder,
        "evaluation",
        metrics=evidence.metrics,
        trial=evidence.trial,
        manifest=manifest,
        curves=curves,
        escapes=_gallery(evidence, defective & ~rejected),
        false_rejects=_gallery(evidence, ~defective & rejected),
        catches=_gallery(evidence, defective & rejected),
    )


def _gallery(evidence: Evidence, frames: Flags) -> list[dict[str, Any]]:
    labelled, classes = evidence.truth.labelled(), evidence.truth.classes
    pictures = []
    for item in spread(list(compress(labelled, frames)), MOST_PICTURES):
        verdict = evidence.trial.verdicts[item.image.id]
        boxes = zip(item.classes, item.xyxy.tolist(), strict=True)
        pictures.append(
            {
                "frame": read_image(evidence.trial.dataset / item.image.file_name),
                "caption": f"{item.image.source}: {verdict.reason}",
                "truth": [(classes[index], *box) for index, box in boxes],
                "found": [(f"{d.label} {d.score:.2f}", *d.box) for d in verdict.detections],
            }
        )
    return pictures
