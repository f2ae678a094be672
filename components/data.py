"""From a repository to a dataset."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Output

from components.base import component


@component
def fetch(
    repository: str,
    revision: str,
    params_file: str,
    settings: list[str],
    force: bool,
    plan: Output[Artifact],
    source: Output[Dataset],
    checkout: Output[Artifact],
) -> bool:
    """Gets a revision's params and data, and returns whether there is something to train."""
    from pathlib import Path

    from flawline.core.program import plain_faults
    from flawline.steps.fetch import Order, fetch

    order = Order(repository, revision, params_file, settings, force)
    with plain_faults():
        planned = fetch(order, Path(plan.path), Path(source.path), Path(checkout.path))
    plan.metadata.update(commit=planned.commit or "", fingerprint=planned.fingerprint)
    print(planned.summary())
    return planned.train


@component
def fetch_params(
    repository: str, revision: str, params_file: str, settings: list[str], plan: Output[Artifact]
) -> None:
    """Gets a revision's params alone, for tasks that must not wait for the data."""
    from pathlib import Path

    from flawline.core.program import plain_faults
    from flawline.steps.fetch import Order, fetch_params

    with plain_faults():
        fetch_params(Order(repository, revision, params_file, settings), Path(plan.path))


@component
def prepare(
    plan: Input[Artifact], source: Input[Dataset], dataset: Output[Dataset], report: Output[HTML]
) -> None:
    """Reads, audits and splits the labelled images."""
    import shutil
    from pathlib import Path

    from flawline.core.dataset import dataset_hash
    from flawline.steps.prepare import prepare
    from flawline.steps.task import task

    with task(plan.path) as run:
        sources = [source.path / name for name in run.plan.sources]
        print(prepare(sources, Path(dataset.path), run.params.data).summary())
    dataset.metadata["hash"] = dataset_hash(Path(dataset.path))
    shutil.copyfile(Path(dataset.path, "report.html"), report.path)
