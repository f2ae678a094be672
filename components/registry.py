"""From evidence to a champion on the line."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Model, Output

from components.base import component


@component
def gate(
    plan: Input[Artifact],
    evidence: Input[Artifact],
    dataset: Input[Dataset],
    decision: Output[Artifact],
    report: Output[HTML],
) -> None:
    """Decides whether a bundle may replace the champion, which is run again on `dataset`."""
    import shutil
    from pathlib import Path

    from flawline.steps.gate import gate
    from flawline.steps.task import task

    with task(plan.path) as run, run.registry() as registry:
        folders = Path(evidence.path), Path(decision.path)
        decided = gate(*folders, run.params.gate, registry, Path(dataset.path))
    print(decided.summary())
    decision.metadata.update(outcome=decided.outcome, reason=decided.reason)
    shutil.copyfile(Path(decision.path, "report.html"), report.path)


@component
def register(
    plan: Input[Artifact],
    bundle: Input[Model],
    evidence: Input[Artifact],
    decision: Input[Artifact],
) -> int:
    """Stores a bundle in MLflow, whatever the gate said, and returns its version."""
    from pathlib import Path

    from flawline.steps.register import register
    from flawline.steps.task import task

    with task(plan.path) as run, run.registry() as registry:
        folders = Path(bundle.path), Path(evidence.path), Path(decision.path)
        return register(*folders, registry).version


@component
def promote(plan: Input[Artifact], version: int, is_retraining: bool) -> bool:
    """Promotes on the gate's yes, and returns whether `version` is now the champion."""
    from flawline.steps.last_run import remember
    from flawline.steps.promote import promote
    from flawline.steps.task import task

    with task(plan.path) as run, run.registry() as registry:
        print(promote(registry, approval=run.params.gate.approval))
        if is_retraining:
            remember(registry.store, run.plan.fingerprint)
        champion = registry.champion()
    return champion is not None and champion.version == version


@component
def release(plan: Input[Artifact]) -> None:
    """Signs the champion, and puts it where the stations look."""
    from flawline.steps.release import release
    from flawline.steps.task import task, with_secret_key

    with (
        task(plan.path) as run,
        run.registry() as registry,
        with_secret_key(run.params.release) as params,
    ):
        print(release(registry, params))
