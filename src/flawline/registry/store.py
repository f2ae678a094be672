"""The MLflow store: SQLite in the project, unless `MLFLOW_TRACKING_URI` names another."""

import logging
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from requests import RequestException
from sqlalchemy.exc import DBAPIError

from flawline.core.errors import FlawlineError
from flawline.core.paths import exists
from flawline.core.progress import waiting
from flawline.registry.database import (
    ARTIFACTS,
    DATABASE,
    create_database,
    database_uri,
    follow_move,
)

TAKEN = "RESOURCE_ALREADY_EXISTS"


class Store:
    """Runs and versions of one registered model, whose experiment has the same name."""

    def __init__(self, project: Path, name: str) -> None:
        self.project, self.name = project.resolve(), name
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or database_uri(self.project)
        self._is_own = self.uri == database_uri(self.project)

    @property
    def exists(self) -> bool:
        """False until something is stored, so that a mere question creates no files."""
        return not self._is_own or exists(self.project / DATABASE)

    @cached_property
    def lock(self) -> AbstractContextManager[Any]:
        """Makes a project's processes take turns at a SQLite store's files."""
        is_file = self.uri.startswith("sqlite:")
        return FileLock(self.project / f".{DATABASE}.lock") if is_file else nullcontext()

    @cached_property
    def client(self) -> MlflowClient:
        logging.getLogger("alembic").setLevel(logging.WARNING)
        with self.lock:
            if not self.exists:
                with waiting(f"Making {DATABASE}"):
                    create_database(self.project)
            client = MlflowClient(self.uri, self.uri)
            if self._is_own:
                follow_move(self.project)
        return client

    def start_run(self, name: str, tags: dict[str, Any]) -> str:
        if not self.client.get_experiment_by_name(self.name):
            location = (self.project / ARTIFACTS).as_uri() if self._is_own else None
            with unless(TAKEN):
                self.client.create_experiment(self.name, location)
        experiment = self.client.get_experiment_by_name(self.name)
        if not experiment:
            raise FlawlineError(f"MLflow does not show the experiment {self.name} to this user")
        run = self.client.create_run(experiment.experiment_id, tags=tags, run_name=name)
        return run.info.run_id


@contextmanager
def unless(code: str) -> Iterator[None]:
    """Suppress one of MLflow's errors, and no other."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != code:
            raise


def unless_missing() -> AbstractContextManager[None]:
    """Suppress MLflow's "no such thing", and nothing else: a store that is down is not empty."""
    return unless("RESOURCE_DOES_NOT_EXIST")


@contextmanager
def mlflow_faults() -> Iterator[None]:
    """Report a store that is down or refuses as something that the user can mend."""
    try:
        yield
    except (MlflowException, RequestException, Boto3Error, BotoCoreError, ClientError) as error:
        raise FlawlineError(f"MLflow: {without_password(error)}") from error
    except (DBAPIError, sqlite3.Error) as error:
        cause = error.orig if isinstance(error, DBAPIError) else error
        raise FlawlineError(f"MLflow's database cannot be used: {cause}") from error


def without_password(error: Exception) -> str:
    return re.sub(r"://[^/\s]*@", "://", str(error))
