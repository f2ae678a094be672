"""The options that every command shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from flawline.core.params import Params
    from flawline.registry.versions import Registry

ParamsFile = Annotated[
    Path | None, typer.Option("--params", metavar="FILE", help="Read this, not ./params.yaml.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change one param; may be repeated."),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]
Data = Annotated[Path, typer.Option(metavar="DATASET", help="A folder that `prepare` wrote.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def read_params(file: Path | None, settings: list[str] | None) -> "Params":
    from flawline.core.params_file import PARAMS_FILE, resolve_params

    if file is None and PARAMS_FILE.exists():
        file = PARAMS_FILE
    return resolve_params(file, settings or ())


@contextmanager
def open_registry(params: "Params") -> Iterator["Registry"]:
    from flawline.registry.store import Store, mlflow_faults
    from flawline.registry.versions import Registry

    with mlflow_faults():
        yield Registry(Store(Path.cwd(), params.registry.model_name))
