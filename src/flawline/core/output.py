"""A step's output folder: whole or absent, and never at the cost of a user's files."""

import json
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel

from flawline import __version__
from flawline.core.errors import FlawlineError
from flawline.core.paths import exists

RECEIPT = "step.json"


@contextmanager
def output_folder(
    out: Path,
    step: str,
    params: Mapping[str, BaseModel] | None = None,
    inputs: Sequence[Path] = (),
) -> Iterator[Path]:
    """Yield a scratch folder that becomes `out` if the block ends well, and vanishes if not.

    `out` may replace only an empty folder or an earlier output of the same step, and may not
    overlap `inputs`. The sections in `params` are recorded in the folder's `step.json`.
    """
    out = out.resolve()
    refuse_overlap(out, inputs)
    if Path.cwd().is_relative_to(out):
        raise FlawlineError(
            f"{out} holds the working folder, and would be replaced; choose another"
        )
    _refuse_foreign(out, step)
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = out.with_name(f".{out.name}.{secrets.token_hex(4)}.partial")
    replaced = scratch.with_suffix(".replaced")
    try:
        scratch.mkdir()
        yield scratch
        sections = {name: part.model_dump(mode="json") for name, part in (params or {}).items()}
        receipt = {"step": step, "flawline": __version__, "params": sections}
        (scratch / RECEIPT).write_text(json.dumps(receipt, indent=2) + "\n", encoding="utf-8")
        if out.exists():
            _refuse_foreign(out, step)
            out.rename(replaced)
        scratch.rename(out)
    finally:
        if replaced.exists() and not out.exists():
            replaced.rename(out)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(replaced, ignore_errors=True)


def refuse_overlap(out: Path, inputs: Sequence[Path]) -> None:
    """Raise if writing to `out` could change one of the inputs."""
    for source in inputs:
        ours, theirs = out.resolve(), source.resolve()
        if ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
            raise FlawlineError(f"{out} overlaps the input {source}; choose a folder outside it")


def _refuse_foreign(out: Path, step: str) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        ours = json.loads((out / RECEIPT).read_bytes())["step"] == step
    except OSError, ValueError, KeyError, TypeError:
        ours = False
    if not ours:
        raise FlawlineError(
            f"{out} exists and is not an output of `flawline {step}`; choose a new or empty folder"
        )


def require_folders(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_dir():
            raise FlawlineError(f"{path}: {'not a' if exists(path) else 'no such'} folder")
