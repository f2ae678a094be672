"""Commands that make a project and its dataset."""

import shlex
import shutil
from pathlib import Path
from typing import Annotated, Literal

import typer

from flawline.cli.options import Out, ParamsFile, Settings, advise, command, read_params

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="The project's folder, new or not.")],
    data: Annotated[
        Path | None,
        typer.Option(metavar="SOURCE", help="Your labelled images; without it, the sample."),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Make a project in which `dvc repro` runs the flow.

    What --params and --set give is written into its params.yaml.

    Example: flawline init steel --data photos/ --set train.minutes=10
    """
    from flawline.core.params_file import resolve_params
    from flawline.steps.init import init

    init(folder, data, resolve_params(params_file, settings or ()))
    print(f"Made a project in {folder}.")
    if not shutil.which("flawline"):
        print("First activate flawline's virtual environment: DVC calls `flawline` by name.")
    advise(f"cd {shlex.quote(str(folder))} && dvc repro")


@app.command()
def sample(
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    images: Annotated[int, typer.Option(help="How many frames.")] = 1200,
    seed: Annotated[int, typer.Option(help="Another seed gives another line.")] = 0,
    start: Annotated[int, typer.Option(help="The first frame's number.")] = 0,
    drift: Annotated[
        Literal[
            "none",
            "light",
            "focus",
            "noise",
            "shift",
            "colour",
            "new-defect",
            "mix-up",
            "defect-rate",
        ]
        | None,
        typer.Option(help="The line in production, mostly good parts, after this change."),
    ] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Generate a labelled tablet line, in YOLO form.

    Example: flawline sample dim --drift light --images 200
    """
    from flawline.steps.sample import sample

    read_params(params_file, settings)
    sample(out, images=images, seed=seed, start=start, drift=drift)
    print(f"Wrote {images:,} frames to {out}.")
    then = ("inspect", "BUNDLE", out, "--json") if drift else ("prepare", out, "--out", "DATASET")
    advise(command(*then))


@app.command()
def snapshot(out: Out, params_file: ParamsFile = None, settings: Settings = None) -> None:
    """Copy data.source to where DVC can version it.

    Example: flawline snapshot --out outputs/source
    """
    from flawline.steps.snapshot import snapshot

    count, changed = snapshot(read_params(params_file, settings).data.source, out)
    print(f"{count:,} source files, {'now' if changed else 'unchanged,'} in {out}.")
    advise("`dvc repro` runs this and the rest, and `dvc push` shares the copy.")


@app.command()
def prepare(
    out: Out,
    sources: Annotated[list[Path] | None, typer.Argument(help="By default, data.source.")] = None,
    params_file: ParamsFile = None,
    settings: Settings = None,
) -> None:
    """Read, audit and split labelled images.

    Example: flawline prepare photos/ --out dataset
    """
    from flawline.steps.prepare import prepare

    params = read_params(params_file, settings).data
    print(prepare(sources or params.source, out, params).summary())
    print(f"Report: {out / 'report.html'}")
    advise(command("train", out, "--out", "TRAINED"))
