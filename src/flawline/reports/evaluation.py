"""The evaluation report, the list of mistakes, and the curves that `dvc plots show` draws."""

import math
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit

from flawline.core.dataset import LabelledImage
from flawline.core.records import write_csv
from flawline.evaluation.coco import RECALLS
from flawline.evaluation.degradations import DEGRADATIONS
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.matching import confusion_matrix
from flawline.evaluation.mistakes import best_defect_scores, escapes_by_defect, trade_off
from flawline.reports.charts import COLOURS, Axis, Chart, Line, share_axis
from flawline.reports.galleries import heat_scale, varied, with_boxes, with_heat
from flawline.reports.page import write_report
from flawline.runtime.bundle import Manifest
from flawline.runtime.inspector import Inspector

MOST_MISTAKES, MOST_CATCHES, MOST_MISSES_IN_HEAT = 12, 8, 4
THRESHOLD_TICKS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
TABLED_THRESHOLDS = (0.02, 0.1, 0.25, 0.5, 0.75)
RATE_TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)
ESCAPE_COLOUR, SCRAP_COLOUR = "#b3261e", "#1f5fa8"


def write_evaluation_report(folder: Path, evidence: Evidence, inspector: Inspector) -> None:
    manifest, metrics = inspector.manifest, evidence.metrics
    labelled = evidence.truth.labelled()
    defective, rejected = evidence.parts.defective, evidence.rejected
    escapes = list(compress(labelled, defective & ~rejected))
    false_rejects = list(compress(labelled, ~defective & rejected))
    catches = varied(list(compress(labelled, defective & rejected)), MOST_CATCHES)
    best = best_defect_scores(evidence, manifest)

    def remark(item: LabelledImage) -> str:
        verdict = evidence.trial.verdicts[item.image.id]
        passed = f"Passed, defect score {best[item.image.id]:.3f}"
        return passed if verdict.verdict == "pass" else f"Rejected, {verdict.reason}"

    def gallery(items: list[LabelledImage]) -> dict[str, Any]:
        shown = varied(items, MOST_MISTAKES)
        return {"of": len(items), "pictures": [with_boxes(evidence, i, remark(i)) for i in shown]}

    write_csv(
        folder / "mistakes.csv",
        ["mistake", "source", "verdict"],
        (
            {"mistake": kind, "source": item.image.source, "verdict": remark(item)}
            for kind, items in (("escape", escapes), ("false reject", false_rejects))
            for item in items
        ),
    )
    curves = evidence.scores.precision_curves()
    _write_curves(folder / "precision_recall.csv", curves)
    in_heat = catches + varied(escapes, MOST_MISSES_IN_HEAT)
    tabled = sorted({*TABLED_THRESHOLDS, manifest.thresholds.defect})
    write_report(
        folder,
        "evaluation",
        metrics=metrics,
        trial=evidence.trial,
        manifest=manifest,
        by_defect=escapes_by_defect(evidence),
        settings=trade_off(evidence, manifest, tabled),
        trade_off=_trade_off_chart(evidence, manifest),
        curves=_precision_chart(curves),
        confusion=confusion_matrix(evidence.truth, evidence.trial.verdicts).tolist(),
        degradations=DEGRADATIONS,
        escapes=gallery(escapes),
        false_rejects=gallery(false_rejects),
        catches=gallery(catches),
        heat_maps=[with_heat(evidence, item, inspector) for item in in_heat],
        heat_scale=heat_scale(),
    )


def _write_curves(path: Path, curves: dict[str, list[float]]) -> None:
    write_csv(
        path,
        ["class", "recall", "precision"],
        (
            {"class": name, "recall": round(recall, 2), "precision": round(precision, 4)}
            for name, curve in curves.items()
            for recall, precision in zip(RECALLS.tolist(), curve, strict=True)
        ),
    )


def _trade_off_chart(evidence: Evidence, manifest: Manifest) -> Chart:
    chosen = manifest.thresholds.defect
    grid = expit(np.linspace(logit(THRESHOLD_TICKS[0]), logit(THRESHOLD_TICKS[-1]), 100))
    thresholds, *rates = zip(*trade_off(evidence, manifest, sorted([*grid, chosen])), strict=True)
    names = {"Defective parts that escape": ESCAPE_COLOUR, "Good parts scrapped": SCRAP_COLOUR}
    lines = []
    for (name, colour), own in zip(names.items(), rates, strict=True):
        if measured := [(x, rate) for x, rate in zip(thresholds, own, strict=True) if rate]:
            lines.append(Line(name, colour, [(x, rate.value) for x, rate in measured]))
            bounds = [(x, rate.upper) for x, rate in measured]
            lines.append(Line(f"{name}, at most", colour, bounds, dashed=True))
    return Chart(
        Axis("Defect score that rejects a part", {t: f"{t:g}" for t in THRESHOLD_TICKS}, logit),
        share_axis("Share of parts", RATE_TICKS, math.sqrt),
        lines,
        mark=(chosen, "in use"),
    )


def _precision_chart(curves: dict[str, list[float]]) -> Chart:
    """Chart the weakest classes, as many as there are colours."""
    weakest = sorted(curves, key=lambda name: sum(curves[name]))[: len(COLOURS)]
    return Chart(
        share_axis("Recall: labels that are found"),
        share_axis("Precision: boxes that are right"),
        [
            Line(name, colour, list(zip(RECALLS, curves[name], strict=True)))
            for name, colour in zip(
                (name for name in curves if name in weakest), COLOURS, strict=False
            )
        ],
    )
