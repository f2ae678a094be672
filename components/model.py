"""From a dataset to a measured bundle."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from components.base import component


@component
def train(
    plan: Input[Artifact],
    checkout: Input[Artifact],
    dataset: Input[Dataset],
    variant: list[str],
    trained: Output[Model],
) -> None:
    """Trains a model. A retry goes on from the last checkpoint, in the same MLflow run."""
    from pathlib import Path

    from flawline.steps.task import inside, task
    from flawline.steps.train import train

    with task(plan.path, variant) as run, inside(checkout.path), run.registry() as registry:
        params = run.params
        made = train(
            Path(dataset.path), Path(trained.path), params.model, params.train, registry.store
        )
    trained.metadata.update(model=made.model.name, run_id=made.lineage.run_id, epochs=made.epochs)


@component
def export(
    plan: Input[Artifact],
    trained: Input[Model],
    dataset: Input[Dataset],
    bundle: Output[Model],
    metrics: Output[Metrics],
) -> None:
    """Makes a bundle, choosing its precision and thresholds on val."""
    from pathlib import Path

    from flawline.steps.export import export
    from flawline.steps.task import task

    with task(plan.path) as run:
        folders = Path(trained.path), Path(dataset.path), Path(bundle.path)
        made = export(*folders, run.params.export, run.params.gate)
    val_map50 = made.val_map50[made.precision]
    bundle.metadata.update(bundle=made.bundle, precision=made.precision, val_map50=val_map50)
    metrics.log_metric("val_map50", val_map50)


@component
def better(first: Input[Model], second: Input[Model], bundle: Output[Model]) -> None:
    """Passes on the bundle that is ahead on val; in a tie, the first."""
    import shutil

    winner = max(first, second, key=lambda rival: rival.metadata["val_map50"])
    shutil.copytree(winner.path, bundle.path, dirs_exist_ok=True)
    bundle.metadata.update({k: winner.metadata[k] for k in ("bundle", "precision", "val_map50")})


@component
def evaluate(
    bundle: Input[Model],
    dataset: Input[Dataset],
    evidence: Output[Artifact],
    metrics: Output[Metrics],
    report: Output[HTML],
) -> None:
    """Measures a bundle on the test split."""
    import shutil
    from pathlib import Path

    from flawline.core.program import plain_faults
    from flawline.steps.evaluate import evaluate
    from flawline.steps.task import figures

    with plain_faults():
        measured = evaluate(Path(bundle.path), Path(dataset.path), Path(evidence.path))
    print(measured.summary())
    metrics.metadata.update(figures(measured))
    shutil.copyfile(Path(evidence.path, "report.html"), report.path)
