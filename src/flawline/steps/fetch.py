"""The first task of a pipeline: gets the params and the data, and tells if any of it is new."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import flawline
from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.output import output_folder, require_folders
from flawline.core.params import Params
from flawline.core.params_file import PARAMS_FILE, resolve_params
from flawline.core.progress import progress
from flawline.core.records import short_hash
from flawline.registry.store import Store
from flawline.steps.checkout import Checkout, checkout
from flawline.steps.last_run import last_fingerprint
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


def fetch(order: Order, plan_out: Path, source_out: Path, checkout_out: Path) -> Plan:
    """Write the plan and, if there is something to train, the sources and the project's archive."""
    if order.repository and not os.environ.get("MLFLOW_TRACKING_URI"):
        raise FlawlineError("MLFLOW_TRACKING_URI is not set: the model would vanish with its task")
    opened = checkout(order.repository, order.revision) if order.repository else nullcontext()
    with opened as project:
        params_file = _params_file(order, project)
        params = resolve_params(params_file, order.settings)
        weights = _weights(params, project)
        if project:
            # Before the images are pulled. Training runs in it, and so knows its commit.
            with tarfile.open(checkout_out, "w") as archive:
                archive.add(project.folder, ".")
        folders = _pull_sources(params, project) if project else params.data.source
        require_folders(folders)
        # A source keeps its name, which is part of the dataset if there are several.
        names = [Path(str(n), s.resolve().name) for n, s in enumerate(params.data.source, 1)]
        files = {
            name / file.relative_to(folder): file
            for name, folder in zip(names, folders, strict=True)
            for file in _files(folder)
        }
        fingerprint = _fingerprint(files | weights, params)
        store = Store(Path.cwd(), params.registry.model_name)
        plan = Plan(
            settings=list(order.settings),
            sources=names,
            commit=project.commit if project else None,
            fingerprint=fingerprint,
            train=order.force or fingerprint != last_fingerprint(store),
        )
        if plan.train:
            _copy(files, source_out)
        else:
            checkout_out.unlink(missing_ok=True)
        with output_folder(plan_out, "fetch") as folder:
            (folder / PARAMS_FILE).write_bytes(params_file.read_bytes() if params_file else b"")
            plan.write(folder / PLAN)
    return plan


def _params_file(order: Order, project: Checkout | None) -> Path | None:
    name = Path(order.params_file or PARAMS_FILE)
    if project is None:
        return name if order.params_file or name.exists() else None
    if found := project.get(name):
        return found
    raise FlawlineError(f"{project.name} has no {name}; commit and push it")


def _weights(params: Params, project: Checkout | None) -> dict[Path, Path]:
    named = params.model.pretrained
    if not isinstance(named, Path):
        return {}
    # An absolute path is a file of the image.
    named = named.expanduser()
    file = project.get(named) if project and not named.is_absolute() else named
    if not (file and file.is_file()):
        raise FlawlineError(f"model.pretrained: {project.name if project else '.'} has no {named}")
    return {Path("weights"): file}


def _pull_sources(params: Params, project: Checkout) -> list[Path]:
    """Take each source from the repository, or else the copy that the `snapshot` stage made."""
    snapshotted = resolve_params(_params_file(Order(), project)).data.source
    folders = []
    for source in params.data.source:
        folder = project.get(source)
        if not folder and source in snapshotted:
            folder = project.get(SNAPSHOT / str(snapshotted.index(source) + 1))
        if not folder:
            raise FlawlineError(
                f"data.source: {project.name} has no version of {source}; name it in params.yaml,"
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
