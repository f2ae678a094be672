"""Commands that run on the line."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from flawline.cli.options import Bundle, Json, ParamsFile, Settings, Threads, advise, read_params

app = typer.Typer()


@app.command()
def inspect(
    bundle: Bundle,
    sources: Annotated[list[Path], typer.Argument(help="Images, videos, or folders of them.")],
    as_json: Json = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the images and videos here, drawn on.")
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Give a verdict on each image or video frame.

    Example: flawline inspect outputs/bundle photos/ clip.mp4 --draw drawn/
    """
    read_params(params_file, settings)
    from flawline.core.progress import note
    from flawline.steps.inspect import inspect

    counts: Counter[str] = Counter()
    with closing(inspect(bundle, sources, draw)) as verdicts:
        for verdict in verdicts:
            counts[verdict.verdict] += 1
            line = f"{verdict.verdict:6}  {verdict.source}  {verdict.reason}"
            print(verdict.to_json() if as_json else line)
    advice = f"look through {draw}" if draw else "add --draw DIR to see the boxes"
    note(f"{counts['pass']:,} passed, {counts['reject']:,} rejected. Next: {advice}.")


@app.command()
def bench(
    bundle: Bundle,
    seconds: Annotated[float, typer.Option(min=0, help="How long to measure.")] = 5,
    threads: Threads = None,
    as_json: Json = False,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Measure a bundle's latency and frames a second on this machine.

    Example: flawline bench outputs/bundle --threads 1
    """
    read_params(params_file, settings)
    from flawline.core.progress import note
    from flawline.steps.bench import bench

    if not as_json:
        note(f"Measuring for {seconds:g} s...")
    speed = bench(bundle, seconds, threads)
    if as_json:
        print(speed.model_dump_json())
        return
    print(speed.summary())
    advise("a station with a `replay` source shows whether this machine keeps up with a line.")
