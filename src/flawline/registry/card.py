"""A version's model card, in Markdown, which MLflow shows as its description."""

import re

from flawline.evaluation.decision import Decision
from flawline.evaluation.evidence import Metrics
from flawline.runtime.bundle import Manifest

MOST_CHARACTERS = 5000
"""What MLflow's column holds."""
_CUT = "\n\nThe rest is in the evidence, among the run's artifacts."


def model_card(manifest: Manifest, metrics: Metrics, decision: Decision) -> str:
    lineage, thresholds = manifest.lineage, manifest.thresholds
    defects = [name for name in manifest.classes if name not in manifest.good_classes]
    rule = f"Rejects a part with a defect that scores {thresholds.defect:g} or more"
    if thresholds.confirm is not None:
        rule += f", or with no good class that scores {thresholds.confirm:g}"
    sections = {
        f"{manifest.model}, bundle {manifest.id}": [
            f"Gate: {decision.outcome}, as {decision.reason}.",
            f"Waived: {', '.join(decision.waived) or 'nothing'}.",
        ],
        "Use": [
            f"Finds {', '.join(defects)}, at {manifest.input}, in {manifest.precision}.",
            f"{rule}.",
            "Its figures hold for parts, light and optics like those of the test images.",
        ],
        f"On {metrics.images} test images": metrics.summary().splitlines(),
        "Lineage": [
            f"Run {lineage.run_id}, by flawline {lineage.flawline}",
            f"Data {lineage.data_hash}, test split {decision.test_split}",
            f"Commit {lineage.commit or 'none'}",
        ],
        "Checks": [f"{check.status}: {check.detail}" for check in decision.checks] + decision.notes,
    }
    card = "\n\n".join(
        "\n".join([f"### {_as_text(title)}", *(f"- {_as_text(line)}" for line in lines)])
        for title, lines in sections.items()
    )
    if len(card) > MOST_CHARACTERS:
        return card[: MOST_CHARACTERS - len(_CUT)].rpartition("\n")[0] + _CUT
    return card


def _as_text(line: str) -> str:
    """Keep a class's name from being read as Markdown or HTML."""
    plain = " ".join(line.split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"[\\`*_~|\[\]]", r"\\\g<0>", plain)
