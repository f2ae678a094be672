"""The gate's report: its outcome and why, and the parts on which the two models disagree."""

from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from flawline.core.dataset import LabelledImage
from flawline.core.records import write_csv
from flawline.evaluation.contest import on_common_images
from flawline.evaluation.decision import Check, Decision, Unit
from flawline.evaluation.evidence import Evidence
from flawline.reports.galleries import Picture, varied, with_boxes
from flawline.reports.page import percent, write_report

MOST_PAIRS = 4
"""Of each kind of disagreement."""


class Disagreement(NamedTuple):
    title: str
    is_worse: bool
    frames: list[LabelledImage]
    """One for each part."""


def write_decision_report(
    folder: Path, decision: Decision, challenger: Evidence, champion: Evidence | None
) -> None:
    kinds: list[dict[str, Any]] = []
    if champion and decision.contest:
        ours, theirs = on_common_images(challenger, champion)
        theirs.trial.dataset = ours.trial.dataset
        found = _disagreements(ours, theirs)
        write_csv(
            folder / "disagreements.csv",
            ["kind", "source", "challenger", "champion"],
            (
                {
                    "kind": kind.title,
                    "source": item.image.source,
                    "challenger": _said(ours, item),
                    "champion": _said(theirs, item),
                }
                for kind in found
                for item in kind.frames
            ),
        )
        kinds = [kind._asdict() | {"pairs": _pairs(kind, ours, theirs)} for kind in found]
    lead = next((check for check in decision.checks if check.name == "map50_gain"), None)
    write_report(
        folder,
        "decision",
        decision=decision,
        lead=lead,
        ruler=_ruler(lead, decision),
        disagreements=kinds,
        figure=_figure,
    )


def _disagreements(ours: Evidence, theirs: Evidence) -> list[Disagreement]:
    """Count as the rates do: a part is a model's mistake if any of its frames is."""
    labelled, defective = ours.truth.labelled(), ours.parts.defective

    def mistakes(side: Evidence, on_defects: bool) -> dict[str, LabelledImage]:
        wrong = (defective == on_defects) & (side.rejected != on_defects)
        return {item.image.part: item for item in compress(labelled, wrong)}

    def only(side: Evidence, other: Evidence, on_defects: bool) -> list[LabelledImage]:
        shared = mistakes(other, on_defects)
        return [item for part, item in mistakes(side, on_defects).items() if part not in shared]

    return [
        Disagreement("Defects that only the challenger lets pass", True, only(ours, theirs, True)),
        Disagreement("Good parts that only the challenger scraps", True, only(ours, theirs, False)),
        Disagreement("Defects that only the champion lets pass", False, only(theirs, ours, True)),
        Disagreement("Good parts that only the champion scraps", False, only(theirs, ours, False)),
    ]


def _said(evidence: Evidence, item: LabelledImage) -> str:
    verdict = evidence.trial.verdicts[item.image.id]
    return f"{verdict.verdict}, {verdict.reason}"


def _pairs(kind: Disagreement, ours: Evidence, theirs: Evidence) -> list[list[Picture]]:
    """Evidence can be judged without its images, and then there are no pictures."""
    sides = {"Challenger": ours, "Champion": theirs}
    return [
        [with_boxes(side, item, f"{who}: {_said(side, item)}") for who, side in sides.items()]
        for item in varied(kind.frames, MOST_PAIRS)
        if (ours.trial.dataset / item.image.file_name).is_file()
    ]


def _ruler(lead: Check | None, decision: Decision) -> dict[str, float] | None:
    """Return where each mark lies on the interval's picture, from 0 to 100."""
    if not (lead and lead.value is not None and decision.contest and decision.contest.interval):
        return None
    lower, upper = decision.contest.interval
    marks = {"lower": lower, "upper": upper, "lead": lead.value, "margin": lead.limit, "zero": 0}
    least, span = min(marks.values()), max(max(marks.values()) - min(marks.values()), 1e-3)
    return {name: round(100 * (value - least) / span, 2) for name, value in marks.items()}


def _figure(value: float | None, unit: Unit) -> str:
    if value is None or unit == "share":
        return percent(value)
    return {"points": f"{value * 100:.1f} points", "p": f"p = {value:.3f}"}.get(
        unit, f"{value:.4g} {unit}"
    )
