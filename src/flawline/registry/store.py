"""The MLflow store: SQLite in the project, unless `MLFLOW_TRACKING_URI` names another."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import DBAPIError

from flawline.core.errors import FlawlineError

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"


class Store:
    """Runs and versions of one registered model, whose experiment has the same name."""

    def __init__(self, project: Path, name: str) -> None:
        self.project, self.name = project.resolve(), name
        self._server = os.environ.get("MLFLOW_TRACKING_URI")
        self.uri = self._server or f"sqlite:///{(self.project / DATABASE).as_posix()}"

    @property
    def exists(self) -> bool:
        """False until something is stored, so that a mere question creates no files."""
        return bool(self._server) or (self.project / DATABASE).exists()

    @cached_property
    def lock(self) -> FileLock:
        """Keeps this project's processes from changing the store at the same time."""
        return FileLock(self.project / f".{DATABASE}.lock")

    @cached_property
    def client(self) -> MlflowClient:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        # Two processes that create the tables at once leave the file unusable.
        with self.lock:
            return MlflowClient(self.uri, self.uri)

    def start_run(self, name: str, tags: dict[str, Any]) -> str:
        with self.lock:
            if experiment := self.client.get_experiment_by_name(self.name):
                experiment_id = experiment.experiment_id
            else:
                location = None if self._server else (self.project / ARTIFACTS).as_uri()
                experiment_id = self.client.create_experiment(self.name, location)
        return self.client.create_run(experiment_id, tags=tags, run_name=name).info.run_id


@contextmanager
def unless_missing() -> Iterator[None]:
    """Suppress MLflow's "no such thing", and nothing else: a store that is down is not empty."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


@contextmanager
def mlflow_faults() -> Iterator[None]:
    """Report a store that is down or refuses as something that the user can mend."""
    try:
        yield
    except MlflowException as error:
        raise FlawlineError(f"MLflow: {error.message}") from error
    except DBAPIError as error:
        raise FlawlineError(f"MLflow's database cannot be used: {error.orig}") from error
