"""Decides whether a bundle may become champion."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from flawline.core.dataset import Split, read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import output_folder
from flawline.core.params import GateParams
from flawline.core.paths import is_folder
from flawline.evaluation.checks import decide
from flawline.evaluation.decision import DECISION, Decision
from flawline.evaluation.evidence import Evidence
from flawline.registry.versions import Registry
from flawline.reports.decision import write_decision_report
from flawline.runtime.bundle import Bundle
from flawline.runtime.inspector import Inspector


def gate(
    evidence: Path,
    out: Path,
    limits: GateParams,
    champion: Path | Registry,
    dataset: Path | None = None,
) -> Decision:
    """`champion` is its evidence, or a registry whose champion is re-run on the test split.

    `dataset` is needed only if it no longer lies where the evidence says.
    """
    challenger = Evidence.read(evidence)
    if dataset:
        challenger.trial.dataset = dataset
        _test_split(challenger)
    inputs = [
        path for path in (evidence, challenger.trial.dataset, champion) if isinstance(path, Path)
    ]
    with output_folder(out, "gate", {"gate": limits}, inputs) as folder:
        rival: Evidence | None
        if isinstance(champion, Path):
            rival, judged = Evidence.read(champion), None
        else:
            rival = _rerun(champion, challenger, limits.renamed_classes)
            judged = champion.judged_on(challenger.trial.test_split)
        decision = decide(challenger, rival, limits, judged)
        decision.write(folder / DECISION)
        write_decision_report(folder, decision, challenger, rival)
    return decision


def _rerun(registry: Registry, challenger: Evidence, renamed: Mapping[str, str]) -> Evidence | None:
    champion = registry.rival_of(challenger.trial.bundle)
    if champion is None:
        return None
    if champion.bundle == challenger.trial.bundle:
        return challenger
    dataset, test = challenger.trial.dataset, _test_split(challenger)
    bundle = _with_todays_names(registry.fetch_bundle(champion), renamed, test)
    evidence = Evidence.gather(Inspector(bundle), dataset, test, robustness=False)
    # A part is named after its first frame, which may have left the dataset; and frames that the
    # champion saw may lie in another split than their near-duplicates.
    others = (*read_split(dataset, "train").images, *read_split(dataset, "val").images)
    seen = bundle.seen
    known_parts = seen | {image.part for image in others if image.hash in seen}
    return evidence.only({i.id for i in evidence.truth.images if i.part not in known_parts})


def _test_split(evidence: Evidence) -> Split:
    dataset = evidence.trial.dataset
    if not is_folder(dataset):
        raise FlawlineError(f"{dataset}: no such folder; give the evidence's dataset with --data")
    test = read_split(dataset, "test")
    if test.hash != evidence.trial.test_split:
        raise FlawlineError(
            f"{dataset} and the evidence have different test splits; run `flawline evaluate` again"
        )
    return test


def _with_todays_names(bundle: Bundle, renamed: Mapping[str, str], test: Split) -> Bundle:
    if unknown := sorted(set(renamed.values()) - set(test.classes)):
        raise FlawlineError(
            f"gate.renamed_classes: {unknown[0]} is none of the dataset's classes; write old: new"
        )
    manifest = bundle.manifest
    # A champion that has the new name is newer than the renaming.
    renamed = {old: new for old, new in renamed.items() if new not in manifest.classes}
    names = {
        "classes": [renamed.get(name, name) for name in manifest.classes],
        "good_classes": [renamed.get(name, name) for name in manifest.good_classes],
    }
    return replace(bundle, manifest=manifest.model_copy(update=names))
