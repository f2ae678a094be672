"""The flow's last four steps in one process, since each would wait seconds for MLflow to load."""

from collections.abc import Iterator
from pathlib import Path

from flawline.core.params import Params
from flawline.registry.versions import Registry
from flawline.steps.gate import gate
from flawline.steps.promote import promote
from flawline.steps.register import register
from flawline.steps.release import release


def ship(
    bundle: Path, evidence: Path, decision: Path, params: Params, registry: Registry
) -> Iterator[str]:
    """Take the steps one by one, and yield what each did."""
    yield gate(evidence, decision, params.gate, registry).summary()
    yield register(bundle, evidence, decision, registry).summary(registry.name)
    yield promote(registry, approval=params.gate.approval)
    yield release(registry, params.release).message
