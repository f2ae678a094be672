"""The options and manners that every command shares."""

import os
import shlex
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from flawline.core.paths import exists

if TYPE_CHECKING:
    from flawline.core.params import Params

ParamsFile = Annotated[
    Path | None, typer.Option("--params", metavar="FILE", help="Read this, not ./params.yaml.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one param; may be repeated."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Data = Annotated[Path, typer.Option(metavar="DATASET", help="A folder that `prepare` wrote.")]
Bundle = Annotated[Path, typer.Argument(help="A folder that `export` wrote.")]
Threads = Annotated[int | None, typer.Option(min=1, help="By default, up to 4.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def plain_app(about: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=about,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )


def read_params(file: Path | None, settings: list[str] | None) -> Params:
    from flawline.core.params_file import PARAMS_FILE, resolve_params

    if file is None and exists(PARAMS_FILE):
        file = PARAMS_FILE
    return resolve_params(file, settings or ())


def loading(as_json: bool = False) -> AbstractContextManager[None]:
    """For the imports of torch or MLflow, which take seconds. Only a person needs telling."""
    from flawline.core.progress import waiting

    return nullcontext() if as_json else waiting("Loading libraries")


def advise(step: str) -> None:
    """End with what to do next, unless DVC is about to do it."""
    if "DVC_STAGE" not in os.environ:
        print(f"Next: {step}")


def command(*words: object) -> str:
    """Return a command that can be pasted into a shell."""
    return shlex.join(["flawline", *map(str, words)])
