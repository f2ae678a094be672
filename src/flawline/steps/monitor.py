"""Compares each station's latest frames with its baseline, and says what to do."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from flawline.core.errors import FlawlineError, list_faults
from flawline.core.output import output_folder
from flawline.core.params import MonitorParams
from flawline.core.progress import waiting
from flawline.fleet.uploads import find_heartbeats
from flawline.monitoring.alerts import call_webhook, log_run
from flawline.monitoring.fleet import compare_stations
from flawline.monitoring.history import History, local_paths
from flawline.monitoring.kept import Shelf
from flawline.monitoring.report import write_drift_report
from flawline.monitoring.result import DRIFT, Drift
from flawline.registry.store import Store


def monitor(
    logs: Sequence[str],
    out: Path,
    params: MonitorParams,
    *,
    reference: Sequence[str] = (),
    store: Store | None = None,
) -> Drift:
    """`logs` and `reference` name files, folders or `s3://` URLs. With `store`, log a run."""
    places = [*logs, *reference]
    with output_folder(out, "monitor", {"monitor": params}, local_paths(places)) as folder:
        history = History(logs, params)
        # A reference is taken whole, whenever its stations were commissioned.
        whole = params.model_copy(update={"commissioned": None})
        baselines = History(reference, whole) if reference else None
        heartbeats = [beat for place in logs for beat in find_heartbeats(place)]
        drift, comparisons = compare_stations(history, baselines, heartbeats, params)
        drift.write(folder / DRIFT)
        with waiting("Writing the report"):
            write_drift_report(folder, drift, comparisons, Shelf(places))
    _deliver(drift, out, store)
    return drift


def _deliver(drift: Drift, out: Path, store: Store | None) -> None:
    """Try each way, so that one that is down does not silence the other."""
    ways: list[Callable[[Drift], None]] = [call_webhook]
    if store:
        ways.append(partial(log_run, folder=out, models=store))
    faults = []
    for send in ways:
        try:
            send(drift)
        except FlawlineError as error:
            faults.append(str(error))
    if faults:
        heading = f"the result is in {out}, but was not delivered"
        raise FlawlineError(f"{list_faults(heading, faults)}\n{drift.summary()}")
