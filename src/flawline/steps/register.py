"""Stores a bundle in the registry, with its evidence, the gate's decision and a model card."""

from pathlib import Path

from flawline.core.errors import FlawlineError
from flawline.core.records import short_hash
from flawline.evaluation.decision import Decision
from flawline.evaluation.evidence import Evidence
from flawline.registry.card import model_card
from flawline.registry.versions import Entry, Registry, Version
from flawline.runtime.bundle import Bundle


def register(bundle: Path, evidence: Path, decision: Path, registry: Registry) -> Version:
    """Rejected bundles are stored too, with the reason. The same bundle twice is one version."""
    candidate = Bundle.open(bundle)
    measured, decided = Evidence.read(evidence), Decision.from_folder(decision)
    bundle_id = candidate.manifest.id
    for folder, about in ((evidence, measured.trial.bundle), (decision, decided.bundle)):
        if about != bundle_id:
            raise FlawlineError(f"{folder} is about bundle {about}, but {bundle} is {bundle_id}")
    if decided.test_split != measured.trial.test_split:
        raise FlawlineError(f"{decision} was made from other evidence than {evidence}")
    # Each distinct decision keeps its own papers: the one that promoted is never overwritten.
    hearing = short_hash(decided.model_dump_json().encode())
    entry = Entry(
        bundle=bundle_id,
        model=candidate.manifest.model,
        outcome=decided.outcome,
        reason=decided.reason,
        against=decided.champion,
        metrics=measured.metrics,
        waived=decided.waived,
        approval=decided.approval,
        papers=f"bundles/{bundle_id}/{hearing}",
        test_splits=[decided.test_split],
    )
    card = model_card(candidate.manifest, measured.metrics, decided)
    return registry.add(candidate, entry, {"evidence": evidence, "decision": decision}, card)
