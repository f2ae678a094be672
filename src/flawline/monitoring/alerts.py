"""Where a result goes beside its folder: a webhook, and MLflow."""

import html
import os
from pathlib import Path

import requests

from flawline.core.errors import FlawlineError
from flawline.monitoring.result import DRIFT, Drift
from flawline.registry.store import Store, mlflow_faults

WEBHOOK = "FLAWLINE_WEBHOOK"
"""In the environment and not the params, since such an address is a password."""
PATIENCE_S = 15


def call_webhook(drift: Drift) -> None:
    """Post an alarm, if there is one and a webhook is set."""
    url = os.environ.get(WEBHOOK)
    if not url or not drift.drift:
        return
    # Chat services show `text`, and would take <...> in it for a link or a mention.
    body = {"text": html.escape(drift.summary(), quote=False), **drift.model_dump(mode="json")}
    try:
        answer = requests.post(url, json=body, timeout=PATIENCE_S, allow_redirects=False)
    except (requests.RequestException, ValueError) as error:
        # Not its message, which holds the address.
        raise FlawlineError(f"{WEBHOOK} cannot be reached ({type(error).__name__})") from None
    if answer.status_code >= 300:
        raise FlawlineError(f"{WEBHOOK} answered {answer.status_code}")


def log_run(drift: Drift, folder: Path, models: Store) -> None:
    """Record a run in an experiment of its own, with the report only if it alarms."""
    store = Store(models.project, f"{models.name}-monitor")
    with mlflow_faults():
        run = store.start_run(drift.headline, {"causes": ", ".join(drift.causes)})
        for name, value in drift.metrics().items():
            store.client.log_metric(run, name, value)
        if drift.drift:
            store.client.log_artifacts(run, str(folder))
        else:
            store.client.log_artifact(run, str(folder / DRIFT))
        store.client.set_terminated(run)
