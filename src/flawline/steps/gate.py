"""Decides whether a bundle may become champion."""

from pathlib import Path

from flawline.core.dataset import read_split
from flawline.core.output import output_folder
from flawline.core.params import GateParams
from flawline.evaluation.checks import decide
from flawline.evaluation.decision import DECISION, Decision
from flawline.evaluation.evidence import Evidence
from flawline.registry.versions import Registry
from flawline.reports.page import write_report
from flawline.runtime.inspector import Inspector


def gate(evidence: Path, out: Path, limits: GateParams, champion: Path | Registry) -> Decision:
    """`champion` is its evidence, or a registry whose champion is re-run on the test split."""
    challenger = Evidence.read(evidence)
    with output_folder(out, "gate", {"gate": limits}, inputs=[evidence]) as folder:
        rival = (
            Evidence.read(champion) if isinstance(champion, Path) else _rerun(champion, challenger)
        )
        decision = decide(challenger, rival, limits)
        decision.write(folder / DECISION)
        write_report(folder, "decision", decision=decision)
    return decision


def _rerun(registry: Registry, challenger: Evidence) -> Evidence | None:
    champion = registry.champion()
    if champion is None:
        return None
    if champion.bundle == challenger.trial.bundle:
        return challenger
    dataset = challenger.trial.dataset
    inspector = Inspector(registry.fetch_bundle(champion))
    return Evidence.gather(inspector, dataset, read_split(dataset, "test"))
