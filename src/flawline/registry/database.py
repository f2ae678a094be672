"""The project's own SQLite file: made whole or not at all, and true to where the project lies."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.utils.file_utils import local_file_uri_to_path

from flawline.core.paths import exists

DATABASE = "mlflow.db"
ARTIFACTS = "mlartifacts"
_IN_A_PROJECT = re.compile(rf"file:.*/{ARTIFACTS}")


def database_uri(project: Path) -> str:
    return f"sqlite:///{(project / DATABASE).as_posix()}"


def create_database(project: Path) -> None:
    """MLflow makes its tables in many steps, and cannot go on from a file that has only some."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        MlflowClient(database_uri(Path(scratch))).search_experiments()
        partial = shutil.copy(Path(scratch, DATABASE), project / f"{DATABASE}.partial")
    Path(partial).replace(project / DATABASE)


def follow_move(project: Path) -> None:
    """Point the artifacts' paths, which MLflow stores in full, at where the project now lies."""
    home = (project / ARTIFACTS).as_uri()
    with closing(sqlite3.connect(project / DATABASE, timeout=20)) as database, database:
        elsewhere = "SELECT experiment_id, artifact_location FROM experiments"
        for experiment, former in database.execute(elsewhere).fetchall():
            if former != home and _IN_A_PROJECT.fullmatch(former or ""):
                _move_runs(database, former, home)
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                    (home, experiment),
                )


def _move_runs(database: sqlite3.Connection, former: str, home: str) -> None:
    for (run,) in database.execute("SELECT run_uuid FROM runs").fetchall():
        old, new = f"{former}/{run}/", f"{home}/{run}/"
        # Files that did not come along are still found where they were.
        if _exists(old) and not _exists(new):
            continue
        for table, key, column in (
            ("runs", "run_uuid", "artifact_uri"),
            ("model_versions", "run_id", "source"),
            ("model_versions", "run_id", "storage_location"),
        ):
            change = f"UPDATE {table} SET {column} = replace({column}, ?, ?) WHERE {key} = ?"
            database.execute(change, (old, new, run))


def _exists(uri: str) -> bool:
    return exists(Path(local_file_uri_to_path(uri)))
