"""Commands that watch the line for drift, and lead back to a better model."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flawline.cli.options import Out, ParamsFile, Settings, advise, command, loading, read_params
from flawline.core.errors import FlawlineError

if TYPE_CHECKING:
    from flawline.core.params import Params

app = typer.Typer()

Logs = Annotated[
    list[str] | None,
    typer.Argument(help="Verdict logs: files, folders or s3:// URLs. By default, release.to."),
]


def _places(logs: list[str] | None, params: Params) -> list[str]:
    if not logs and not params.release.to:
        raise FlawlineError("name the verdict logs, or set release.to to the fleet's bucket")
    return logs or [str(params.release.to)]


@app.command()
def monitor(
    out: Out,
    logs: Logs = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(metavar="LOGS", help="The baseline; by default, each station's first frames."),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Compare each station's latest frames with its baseline, and say what to do.

    Example: flawline monitor today.jsonl --reference first-week/ --out drift
    """
    params = read_params(params_file, settings)
    places = _places(logs, params)
    with loading():
        from flawline.registry.store import Store
        from flawline.steps.monitor import monitor

    store = Store(Path.cwd(), params.registry.model_name)
    drift = monitor(places, out, params.monitor, reference=reference or (), store=store)
    print(drift.summary())
    print(f"Report: {out / 'report.html'}")
    if "product" in drift.causes:
        advise(command("queue", *places, "--out", "LABELS"))
    else:
        advise("see the report's frames." if drift.drift else "run this again on later frames.")


@app.command()
def queue(
    out: Out, logs: Logs = None, params_file: ParamsFile = None, settings: Settings = None
) -> None:
    """Pick the kept frames most worth labelling, pre-labelled for CVAT or Label Studio.

    Example: flawline queue s3://plant/flawline --out labels/week-12
    """
    params = read_params(params_file, settings)
    places = _places(logs, params)
    with loading():
        from flawline.steps.queue import queue

    queued = queue(places, out, params.monitor)
    print(queued.summary())
    if queued.frames:
        advise(f"check every image in {out}, delete its marker, and add it to data.source.")
    else:
        advise("let a station run; `keep` in its config says how many frames it keeps.")
