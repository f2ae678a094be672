"""Commands that keep running on the line."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Bundle, ParamsFile, Settings, Threads, advise, command, read_params

app = typer.Typer()


@app.command()
def serve(
    bundle: Bundle,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token in FLAWLINE_TOKEN.")
    ] = "127.0.0.1",
    threads: Threads = None,
    max_mb: Annotated[float, typer.Option(min=0, help="A larger image gets 413.")] = 50,
    max_waiting: Annotated[int, typer.Option(min=1, help="One request more gets 503.")] = 64,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Judge images over HTTP: POST /inspect, with /health, /metrics, /docs and a live page.

    Example: flawline serve outputs/bundle --port 8000
    """
    read_params(params_file, settings)
    from flawline.steps.serve import serve

    with (
        serve(bundle, host, port, threads, max_waiting, max_mb) as server,
        suppress(KeyboardInterrupt),
    ):
        print(f"Open {server.url}, or: curl --data-binary @IMAGE {server.url}/inspect", flush=True)
        server.wait()


@app.command()
def station(
    config: Annotated[Path, typer.Argument(help="The station's YAML file.")],
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Run a station: camera, verdict, outputs, with updates from a release. Ctrl-C stops it.

    Example: flawline station line-1.yaml
    """
    read_params(params_file, settings)
    from flawline.station.config_file import read_config
    from flawline.station.status import events_on_stderr
    from flawline.steps.station import station

    wanted = read_config(config)
    with events_on_stderr(), station(wanted) as running, suppress(KeyboardInterrupt):
        running.line.wait()
    status = running.status
    print(f"{status.frames - status.rejects:,} passed, {status.rejects:,} rejected.")
    for part, fault in status.faults.now().items():
        print(f"Still at fault, {part}: {fault}")
    if wanted.logs:
        advise(f"`{command('monitor', wanted.logs[0], '--out', 'DRIFT')}` looks for drift.")
