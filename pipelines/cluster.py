"""Starts and schedules runs through Kubeflow Pipelines' API."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kfp import Client
from kfp.compiler import Compiler
from kfp_server_api import ApiException
from urllib3.exceptions import HTTPError

from flawline.core.errors import FlawlineError
from flawline.core.params import Params

TOKEN = "KF_PIPELINES_TOKEN"
ENDED = {"SUCCEEDED", "SKIPPED", "FAILED", "CANCELED"}
PAGE = 200


class Experiment:
    """The runs of one registered model, under the model's name."""

    def __init__(self, host: str, name: str, namespace: str | None, scratch: Path) -> None:
        self._host, self._name, self._scratch = host.rstrip("/"), name, scratch
        self._client = Client(host, existing_token=os.environ.get(TOKEN))
        self._id = self._client.create_experiment(name, namespace=namespace).experiment_id

    def page(self, path: str) -> str:
        return f"{self._host}/#/{path}"

    def submit(self, pipeline: Any, force: bool) -> str:
        """Start a run, and return its id."""
        title = f"{self._name} {pipeline.name} {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
        file = self._compiled(pipeline)
        return self._client.run_pipeline(self._id, title, file, {"force": force}).run_id

    def schedule(self, pipeline: Any, cron: str) -> str:
        """Make this the pipeline's one recurring run, and say what happened."""
        title = f"{self._name} {pipeline.name}"
        listed = self._client.list_recurring_runs(experiment_id=self._id, page_size=PAGE)
        old = {r.recurring_run_id for r in listed.recurring_runs or [] if r.display_name == title}
        # KFP cannot edit one. The new comes first, so that a refusal leaves the old in force.
        self._client.create_recurring_run(
            self._id,
            title,
            cron_expression=cron,
            max_concurrency=1,
            no_catchup=True,
            pipeline_package_path=self._compiled(pipeline),
        )
        for schedule in old:
            self._client.disable_recurring_run(schedule)
        # Deleting a schedule would kill its run. A later update deletes it.
        busy = old & self._busy_schedules()
        for schedule in old - busy:
            self._client.delete_recurring_run(schedule)
        under_way = " A run of the old schedule is under way, and will finish." if busy else ""
        return f"{'Updated' if old else 'Made'} the schedule {title!r}.{under_way}"

    def _busy_schedules(self) -> set[str]:
        latest = self._client.list_runs("", PAGE, "created_at desc", experiment_id=self._id)
        return {run.recurring_run_id for run in latest.runs or [] if run.state not in ENDED}

    def _compiled(self, pipeline: Any) -> str:
        file = str(self._scratch / f"{pipeline.name}.yaml")
        Compiler().compile(pipeline, file)
        return file


@contextmanager
def experiment(params: Params) -> Iterator[Experiment]:
    cluster = params.kubeflow
    if not cluster.host:
        raise FlawlineError("kubeflow.host is not set; give the URL of Kubeflow Pipelines")
    warnings.filterwarnings("ignore", "This client only works with")
    try:
        # The client prints links as it goes.
        with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
            name = params.registry.model_name
            yield Experiment(cluster.host, name, cluster.namespace, Path(scratch))
    except ApiException as error:
        hint = f" Is {TOKEN} set to a valid token?" if error.status in (401, 403) else ""
        said = " ".join(str(error.body or error.reason).split())[:500]
        raise FlawlineError(f"{cluster.host} answered {error.status}: {said}{hint}") from error
    except (HTTPError, TimeoutError) as error:
        raise FlawlineError(f"kubeflow.host: {cluster.host} gives no answer ({error})") from error
