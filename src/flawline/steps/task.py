"""What a Kubeflow task has in place of a command line: its run's plan, params and registry."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from flawline.core.errors import FlawlineError
from flawline.core.params import Params, ReleaseParams
from flawline.core.params_file import PARAMS_FILE, resolve_params
from flawline.core.paths import is_file
from flawline.core.program import collect_garbage_seldom, plain_faults
from flawline.core.records import Record

if TYPE_CHECKING:
    from flawline.evaluation.headline import Headline
    from flawline.registry.versions import Registry

PLAN = "plan.json"
RELEASE_KEY = "FLAWLINE_RELEASE_KEY"


class Plan(Record):
    """What `fetch` settles for the rest of a run. The params file lies beside it."""

    format: Literal[1] = 1
    settings: list[str]
    commit: str | None
    sources: list[Path] = []
    """Below the folder of fetched sources."""
    fingerprint: str = ""
    train: bool = False

    def summary(self) -> str:
        at = f" at commit {self.commit}" if self.commit else ""
        if self.train:
            return f"Training on the data and params{at}."
        return f"Nothing to train: the data, params and code{at} are those of the last run."


@dataclass(frozen=True)
class Task:
    plan: Plan
    params: Params

    @property
    def fleet(self) -> str:
        if not self.params.release.to:
            raise FlawlineError("release.to is not set, so there are no stations' logs to read")
        return self.params.release.to

    def registry(self) -> AbstractContextManager[Registry]:
        # Late, since half of the tasks need no MLflow.
        from flawline.registry.versions import open_registry

        return open_registry(self.params.registry)


@contextmanager
def task(plan_folder: str, settings: Sequence[str] = ()) -> Iterator[Task]:
    """`settings` go over the run's own."""
    # KFP turns on every library's chatter.
    logging.getLogger().setLevel(logging.WARNING)
    collect_garbage_seldom()
    with plain_faults():
        plan = Plan.read(Path(plan_folder, PLAN), made_by="fetch")
        yield Task(
            plan, resolve_params(Path(plan_folder, PARAMS_FILE), [*plan.settings, *settings])
        )


@contextmanager
def inside(checkout: str) -> Iterator[None]:
    """Work in the project that `fetch` archived. With no archive, this folder is the project."""
    if not is_file(Path(checkout)):
        yield
        return
    with TemporaryDirectory() as project, chdir(project):
        shutil.unpack_archive(checkout, format="tar")
        yield


@contextmanager
def with_secret_key(params: ReleaseParams) -> Iterator[ReleaseParams]:
    """Yield params whose key is the cluster's secret, if there is one."""
    if RELEASE_KEY not in os.environ:
        yield params
        return
    with NamedTemporaryFile("w", prefix=f"{RELEASE_KEY}.", encoding="utf-8") as file:
        print(os.environ[RELEASE_KEY], file=file, flush=True)
        yield params.model_copy(update={"key": Path(file.name)})


def figures(headline: Headline) -> dict[str, float]:
    """Return what was measured as plain numbers, for KFP's table of metrics."""
    found = {"map50": headline.map50}
    for name in ("escape_rate", "false_reject_rate"):
        if rate := getattr(headline, name):
            found |= {name: rate.value, f"{name}_upper": rate.upper}
    return {name: value for name, value in found.items() if value is not None}
