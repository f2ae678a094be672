"""A study's tables and its report."""

import math
from pathlib import Path

from flawline.core.params import Params
from flawline.core.records import write_csv
from flawline.evaluation.degradations import DEGRADATIONS
from flawline.evaluation.studies import STUDIES
from flawline.evaluation.study_results import Figures, Results, Row
from flawline.reports.charts import COLOURS, Axis, Chart, Line, share_axis
from flawline.reports.page import write_report

Cells = dict[str, str | float]
WITH_SPREAD = ("val_map50", "precision", "recall", "map50", "map50_95", "fps")


def write_study_report(folder: Path, results: Results, params: Params, data_hash: str) -> None:
    rows = [_summed_up(results, row, rank) for rank, row in enumerate(results.ranked, 1)]
    write_csv(folder / "results.csv", list(rows[0]), rows)
    runs: list[Cells] = [
        {"variant": row.variant.name, "seed": run.seed, **_cells(run.figures)}
        for row in results.rows
        for run in row.runs
    ]
    write_csv(folder / "runs.csv", list(runs[0]), runs)
    scores = [value for row in results.rows for value in row.values("val_map50")]
    write_report(
        folder,
        "study",
        study=STUDIES[results.name],
        results=results,
        params=params,
        data_hash=data_hash,
        degradations=DEGRADATIONS,
        strip=Axis("val mAP50", {min(scores) - 1e-4: "", max(scores) + 1e-4: ""}),
        curves=_learning_curves(results),
    )


def _summed_up(results: Results, row: Row, rank: int) -> Cells:
    gap = row.against(results.baseline)
    figures: Figures = {figure: row.mean(figure) for figure in row.runs[0].figures}
    figures |= {f"sd_{figure}": row.spread(figure) for figure in WITH_SPREAD}
    figures |= {"val_gain": gap.gain if gap else None, "val_noise": gap.noise if gap else None}
    return {
        "variant": row.variant.name,
        "rank": rank,
        "seeds": len(row.runs),
        "epochs": row.runs[0].epochs,
        **_cells(figures),
        "against_baseline": gap.finding if gap else "baseline",
    }


def _cells(figures: Figures) -> Cells:
    return {name: "" if value is None else round(value, 5) for name, value in figures.items()}


def _learning_curves(results: Results) -> Chart:
    curves = {row.variant.title: row.runs[0].val_curve for row in results.rows}
    step = math.ceil(results.baseline.runs[0].epochs / 5) or 1
    ticks = range(0, math.ceil(results.baseline.runs[0].epochs) + step, step)
    return Chart(
        Axis("Epoch", {tick: str(tick) for tick in ticks}),
        share_axis("mAP50 on val"),
        [Line(name, colour, curves[name]) for name, colour in zip(curves, COLOURS, strict=False)],
    )
