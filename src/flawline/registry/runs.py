"""A training run in MLflow: params, curves, data hash, commit and library versions."""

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
from flawline.registry.store import Store
from flawline.runtime.bundle import Lineage

LIBRARIES = ("torch", "ultralytics", "timm", "numpy", "onnxruntime", "mlflow")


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
def training_run(store: Store, name: str, data_hash: str) -> Iterator[Run]:
    """Open a run, and close it as finished, failed or killed."""
    commit = _git(store.project, "rev-parse", "HEAD")
    tags = {f"version.{library}": version(library) for library in LIBRARIES}
    tags |= {"version.flawline": __version__, "version.python": platform.python_version()}
    tags["data_hash"] = data_hash
    if commit:
        tags["mlflow.source.git.commit"] = commit
        tags["mlflow.source.git.dirty"] = str(bool(_git(store.project, "diff", "--stat", "HEAD")))
    run_id = store.start_run(name, tags)
    lineage = Lineage(run_id=run_id, data_hash=data_hash, commit=commit, flawline=__version__)
    try:
        yield Run(store, lineage)
    except BaseException as error:
        with suppress(MlflowException):
            status = "KILLED" if isinstance(error, KeyboardInterrupt) else "FAILED"
            store.client.set_terminated(run_id, status)
        raise
    store.client.set_terminated(run_id)


def _git(project: Path, *arguments: str) -> str | None:
    try:
        output = subprocess.run(["git", *arguments], cwd=project, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return output.stdout.decode(errors="replace").strip()
