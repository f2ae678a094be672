"""The first task of a pipeline: gets the params and the data, and tells if any of it is new."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flawline
from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.output import output_folder, require_folders
from flawline.core.params import Params
from flawline.core.params_file import PARAMS_FILE, resolve_params
from flawline.core.paths import exists, is_file
from flawline.core.progress import progress
from flawline.core.records import short_hash
from flawline.fleet.storage import is_url
from flawline.registry.store import Store
from flawline.steps.checkout import Checkout, checkout
from flawline.steps.last_run import last_fingerprint
from flawline.steps.snapshot import ORIGINS, Origins
from flawline.steps.task import PLAN, Plan

SNAPSHOT = Path("outputs/source")
# These change what happens to a champion, not which model becomes one.
NOT_THE_MODELS = {"release", "monitor", "kubeflow"}


@dataclass(frozen=True)
class Order:
    """Without a repository, the project is the working folder, and its data is `data.source`."""

    repository: str = ""
    revision: str = "HEAD"
    params_file: str = ""
    settings: Sequence[str] = ()
    force: bool = False


@dataclass(frozen=True)
class _Project:
    checkout: Checkout | None
    params_file: Path | None
    params: Params
    settings: list[str]

    def write_plan(self, out: Path, **findings: Any) -> Plan:
        commit = self.checkout.commit if self.checkout else None
        plan = Plan(settings=self.settings, commit=commit, **findings)
        with output_folder(out, "fetch") as folder:
            text = self.params_file.read_bytes() if self.params_file else b""
            (folder / PARAMS_FILE).write_bytes(text)
            plan.write(folder / PLAN)
        return plan


def fetch(order: Order, plan_out: Path, source_out: Path, checkout_out: Path) -> Plan:
    """Write the plan and, if there is something to train, the sources and the project's archive."""
    with _open(order) as project:
        params, revision = project.params, project.checkout
        weights = _weights(params, revision)
        if revision:
            # Before the images are pulled. Training runs in it, and so knows its commit.
            with tarfile.open(checkout_out, "w") as archive:
                archive.add(revision.folder, ".")
        folders = _pull_sources(params, revision) if revision else params.data.source
        require_folders(folders)
        # A source keeps its name, which is part of the dataset if there are several.
        names = [Path(str(n), s.resolve().name) for n, s in enumerate(params.data.source, 1)]
        files = {
            name / file.relative_to(folder): file
            for name, folder in zip(names, folders, strict=True)
            for file in _files(folder)
        }
        fingerprint = _fingerprint(files | weights, params)
        last = last_fingerprint(Store(Path.cwd(), params.registry.model_name))
        if train := order.force or fingerprint != last:
            _copy(files, source_out)
        else:
            checkout_out.unlink(missing_ok=True)
        return project.write_plan(plan_out, sources=names, fingerprint=fingerprint, train=train)


def fetch_params(order: Order, plan_out: Path) -> Plan:
    with _open(order) as project:
        return project.write_plan(plan_out)


@contextmanager
def _open(order: Order) -> Iterator[_Project]:
    if order.repository and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise FlawlineError("MLFLOW_TRACKING_URI is not set: the model would vanish with its task")
    opened = checkout(order.repository, order.revision) if order.repository else nullcontext()
    with opened as revision:
        file = _params_file(order.params_file, revision)
        params = resolve_params(file, order.settings)
        if revision and params.release.to and not is_url(params.release.to):
            raise FlawlineError("release.to is a folder, which would vanish with its task; use S3")
        yield _Project(revision, file, params, list(order.settings))


def _params_file(given: str, revision: Checkout | None) -> Path | None:
    name = Path(given or PARAMS_FILE)
    if revision is None:
        return name if given or exists(name) else None
    if found := revision.get(name):
        return found
    raise FlawlineError(f"{revision.name} has no {name}; commit and push it")


def _weights(params: Params, revision: Checkout | None) -> dict[Path, Path]:
    named = params.model.pretrained
    if not isinstance(named, Path):
        return {}
    # An absolute path is a file of the image.
    named = named.expanduser()
    file = revision.get(named) if revision and not named.is_absolute() else named
    if not (file and is_file(file)):
        raise FlawlineError(
            f"model.pretrained: {revision.name if revision else '.'} has no {named}"
        )
    return {Path("weights"): file}


def _pull_sources(params: Params, revision: Checkout) -> list[Path]:
    """Take each source from the repository, or else the copy that the `snapshot` stage made."""
    origins = revision.get(SNAPSHOT / ORIGINS)
    snapshotted = Origins.read(origins, "snapshot").sources if origins else []
    folders = []
    for source in params.data.source:
        folder = revision.get(source)
        if not folder and source in snapshotted:
            folder = revision.get(SNAPSHOT / str(snapshotted.index(source) + 1))
        if not folder:
            raise FlawlineError(
                f"data.source: {revision.name} has no version of {source}; name it in params.yaml,"
                " run `dvc repro snapshot` and `dvc push`, then commit and push dvc.lock"
            )
        folders.append(folder)
    return folders


def _files(folder: Path) -> list[Path]:
    if files := list(visible_files(folder)):
        return files
    raise FlawlineError(f"{folder}: the folder is empty")


def _fingerprint(inputs: Mapping[Path, Path], params: Params) -> str:
    """Return a hash of all that decides the model: data, weights, params and flawline's code."""
    package = Path(flawline.__file__).parent
    code = {
        file.relative_to(package.parent): file
        for file in package.rglob("*.py")
        if not file.is_relative_to(package / "template")
    }
    whole = hashlib.sha256(params.model_dump_json(exclude=NOT_THE_MODELS).encode())
    for name, path in progress(sorted({**inputs, **code}.items()), "hashing", unit="file"):
        with path.open("rb") as file:
            whole.update(os.fsencode(name.as_posix()))
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return short_hash(whole.digest())


def _copy(files: Mapping[Path, Path], out: Path) -> None:
    with output_folder(out, "fetch") as folder:
        for name, original in progress(files.items(), "copying", unit="file"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, folder / name)
