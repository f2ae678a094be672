"""The `flawline` command. Each command parses, calls one step, and prints."""

import sys
from typing import Annotated

import typer

from flawline import __version__
from flawline.cli import data, doctor, fleet, line, model, monitor, registry, station, study
from flawline.cli.options import plain_app
from flawline.core.program import collect_garbage_seldom, plain_faults, stop_on_sigterm

app = plain_app()
for group in (data, model, study, registry, fleet, line, station, monitor, doctor):
    app.add_typer(group.app)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"flawline {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From labelled inspection images to a gated defect detector. Start with `init`.

    Example: flawline init steel --data photos/ && cd steel && dvc repro
    """


def main() -> None:
    # A scheduler's stop then cleans up as Ctrl-C does.
    stop_on_sigterm()
    # A name that the terminal cannot show must not stop the run.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    collect_garbage_seldom()
    with plain_faults():
        app()
