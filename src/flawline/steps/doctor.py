"""Checks what the flow will need, so that a fault shows now and not after training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from flawline.core.errors import FlawlineError
from flawline.core.images import IMAGE_SUFFIXES, visible_files
from flawline.core.output import require_folders
from flawline.core.params import Params
from flawline.fleet.keys import read_private_key
from flawline.fleet.publish import Publisher
from flawline.fleet.storage import open_storage
from flawline.models.catalog import build_model
from flawline.models.pretrained import load_pretrained
from flawline.registry.store import Store, mlflow_faults
from flawline.registry.versions import Registry
from flawline.runtime.engine import installed_engines
from flawline.training.hardware import Hardware


@dataclass(frozen=True)
class Finding:
    subject: str
    sound: bool
    detail: str

    def __str__(self) -> str:
        return f"{'ok' if self.sound else 'FAULT':6}{self.subject:10}{self.detail}"


def doctor(params: Params, project: Path) -> Iterator[Finding]:
    checks: dict[str, Callable[[], str]] = {
        "data": lambda: _data(params.data.source),
        "weights": lambda: load_pretrained(build_model(params.model, 1), params.model) or "random",
        "device": lambda: _device(params.train.device),
        "registry": lambda: _registry(Registry(Store(project, params.registry.model_name))),
        "release": lambda: _release(params),
    }
    for subject, check in checks.items():
        try:
            with mlflow_faults():
                yield Finding(subject, True, check())
        except (FlawlineError, OSError) as error:
            yield Finding(subject, False, str(error))


def _data(sources: list[Path]) -> str:
    require_folders(sources)
    counts = [
        sum(path.suffix.lower() in IMAGE_SUFFIXES for path in visible_files(source))
        for source in sources
    ]
    if not all(counts):
        raise FlawlineError(f"{sources[counts.index(0)]}: no images here")
    return f"{sum(counts):,} image files; `flawline prepare` checks their labels"


def _device(name: str) -> str:
    hardware = Hardware.claim(name)
    precision = str(hardware.dtype).removeprefix("torch.")
    engines = " or ".join(installed_engines())
    return f"trains on {hardware.device} in {precision}; inspects on {engines}"


def _registry(registry: Registry) -> str:
    if (champion := registry.champion()) is None:
        return "no champion yet"
    bundle = registry.fetch_bundle(champion)
    return f"version {champion.version} is champion, and its bundle {bundle.manifest.id} is whole"


def _release(params: Params) -> str:
    if params.release.to is None:
        return "release.to is not set, so no station gets the champion"
    storage, key = open_storage(params.release.to), read_private_key(params.release.key)
    Publisher(storage, key, params.registry.model_name)
    return f"{storage.url} and {params.release.key} can be read"
