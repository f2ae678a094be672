"""Commands that run on the line."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Json, ParamsFile, Settings, read_params

app = typer.Typer()


@app.command()
def inspect(
    bundle: Path,
    sources: Annotated[list[Path], typer.Argument(help="Images, videos, or folders of them.")],
    as_json: Json = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the frames here, with their boxes.")
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Give a verdict on each image or video frame."""
    read_params(params_file, settings)
    from flawline.core.progress import note
    from flawline.steps.inspect import inspect

    counts: Counter[str] = Counter()
    with closing(inspect(bundle, sources, draw)) as verdicts:
        for verdict in verdicts:
            counts[verdict.verdict] += 1
            line = f"{verdict.verdict:6}  {verdict.source}  {verdict.reason}"
            print(verdict.to_json() if as_json else line)
    note(f"{counts['pass']:,} passed, {counts['reject']:,} rejected")
