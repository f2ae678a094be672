"""Runs in MLflow: a training's params, curves, data hash, commit and versions, and a study's."""

import platform
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException

from flawline import __version__
from flawline.registry.store import Store, unless_missing
from flawline.runtime.bundle import Lineage

LIBRARIES = ("torch", "ultralytics", "timm", "numpy", "onnxruntime", "mlflow")
JOB_TAG, COMMIT_TAG = "flawline.job", "mlflow.source.git.commit"


@dataclass(frozen=True)
class Run:
    store: Store
    lineage: Lineage

    def log_params(self, params: Mapping[str, Any]) -> None:
        rows = [Param(key, str(value)) for key, value in params.items()]
        self.store.client.log_batch(self.lineage.run_id, params=rows)

    def log_metrics(self, metrics: Mapping[str, float], step: int) -> None:
        now_ms = int(time.time() * 1000)
        rows = [Metric(key, value, now_ms, step) for key, value in metrics.items()]
        self.store.client.log_batch(self.lineage.run_id, metrics=rows)

    def log_folder(self, folder: Path, name: str) -> None:
        self.store.client.log_artifacts(self.lineage.run_id, str(folder), name)


@contextmanager
def training_run(store: Store, name: str, data_hash: str, job: str) -> Iterator[Run]:
    """Open a run, and close it as finished, failed or killed.

    `job` is a hash of all that decides the training. An unfinished run of it is taken up again.
    """
    commit = _git(store.project, "rev-parse", "HEAD")
    tags = {f"version.{library}": version(library) for library in LIBRARIES}
    tags |= {"version.flawline": __version__, "version.python": platform.python_version()}
    tags |= {"data_hash": data_hash, JOB_TAG: job}
    if commit:
        tags[COMMIT_TAG] = commit
        tags["mlflow.source.git.dirty"] = str(bool(_git(store.project, "diff", "--stat", "HEAD")))
    experiment = store.client.get_experiment_by_name(store.name)
    query = f"tags.`{JOB_TAG}` = '{job}' and attributes.status != 'FINISHED'"
    if experiment and (found := store.client.search_runs([experiment.experiment_id], query)):
        run_id, commit = found[0].info.run_id, found[0].data.tags.get(COMMIT_TAG)
        store.client.update_run(run_id, "RUNNING")
    else:
        run_id = store.start_run(name, tags)
    lineage = Lineage(run_id=run_id, data_hash=data_hash, commit=commit, flawline=__version__)
    with _closing(store, run_id):
        yield Run(store, lineage)


@contextmanager
def study_run(store: Store, name: str, data_hash: str, earlier: str | None) -> Iterator[str]:
    """Yield the id of a study's parent run: the earlier one, if this store still has it."""
    run_id = None
    with unless_missing():
        if earlier and store.client.get_run(earlier).info.lifecycle_stage == "active":
            store.client.update_run(earlier, "RUNNING")
            run_id = earlier
    run_id = run_id or store.start_run(f"study {name}", {"study": name, "data_hash": data_hash})
    with _closing(store, run_id):
        yield run_id


class NestedStore(Store):
    """A store in which a new run gets the given name, and is a child of the given run."""

    def __init__(self, store: Store, parent_run: str, run_name: str) -> None:
        super().__init__(store.project, store.name)
        self._parent_run, self._run_name = parent_run, run_name

    def start_run(self, name: str, tags: dict[str, Any]) -> str:
        return super().start_run(self._run_name, tags | {"mlflow.parentRunId": self._parent_run})


@contextmanager
def _closing(store: Store, run_id: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        with suppress(MlflowException):
            status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            store.client.set_terminated(run_id, status)
        raise
    store.client.set_terminated(run_id)


def _git(project: Path, *arguments: str) -> str | None:
    try:
        output = subprocess.run(["git", *arguments], cwd=project, capture_output=True, check=True)
    except OSError, subprocess.CalledProcessError:
        return None
    return output.stdout.decode(errors="replace").strip()
