"""From the stations' logs to an alarm, and to frames that are worth labelling."""

from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Output

from components.base import component


@component
def monitor(
    plan: Input[Artifact], drift: Output[Artifact], metrics: Output[Metrics], report: Output[HTML]
) -> None:
    """Compares each station's latest frames with its baseline, and says what to do."""
    import shutil
    from pathlib import Path

    from flawline.steps.monitor import monitor
    from flawline.steps.task import task

    with task(plan.path) as run, run.registry() as registry:
        found = monitor([run.fleet], Path(drift.path), run.params.monitor, store=registry.store)
    print(found.summary())
    drift.metadata["reasons"] = found.reasons
    metrics.metadata.update(found.metrics())
    shutil.copyfile(Path(drift.path, "report.html"), report.path)


@component
def queue(plan: Input[Artifact], frames: Output[Dataset]) -> None:
    """Picks the kept frames most worth labelling, with the model's own boxes."""
    from pathlib import Path

    from flawline.steps.queue import queue
    from flawline.steps.task import task

    with task(plan.path) as run:
        queued = queue([run.fleet], Path(frames.path), run.params.monitor)
    print(queued.summary())
    frames.metadata["frames"] = queued.frames
