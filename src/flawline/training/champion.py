"""Starting from the champion's weights, with its classes matched to today's by name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from flawline.core.errors import FlawlineError
from flawline.models.detector import Detector
from flawline.models.pretrained import load_relative
from flawline.models.weight_files import Tensors, read_tensors
from flawline.registry.store import Store
from flawline.registry.versions import Registry
from flawline.training.trained import WEIGHTS, Trained


@dataclass(frozen=True)
class Champion:
    version: int
    trained: Trained
    weights: Tensors
    seen: set[str]
    """The images that it was trained or tuned on, by hash."""

    @classmethod
    def fetch(cls, store: Store, model_name: str) -> Self | None:
        """None means that there is no champion yet."""
        registry = Registry(store)
        if (champion := registry.champion()) is None:
            return None
        bundle, run = registry.fetch_bundle(champion), champion.run_id
        with _as_a_start(champion.version), TemporaryDirectory() as scratch:
            if bundle.manifest.model != model_name:
                raise FlawlineError(f"it is {bundle.manifest.model}, not {model_name}")
            if not run or not store.client.list_artifacts(run, "trained"):
                raise FlawlineError("it was trained elsewhere, and this registry lacks its weights")
            folder = Path(store.client.download_artifacts(run, "trained", scratch))
            # Copies, since the tensors map a file that is about to be deleted.
            weights = {name: t.clone() for name, t in read_tensors(folder / WEIGHTS).items()}
            return cls(champion.version, Trained.from_folder(folder), weights, bundle.seen)

    def load_into(self, model: Detector, classes: list[str]) -> None:
        known = self.trained.classes
        rows = {row: known.index(label) for row, label in enumerate(classes) if label in known}
        with _as_a_start(self.version):
            load_relative(model, self.weights, "it", rows)


@contextmanager
def _as_a_start(version: int) -> Iterator[None]:
    try:
        yield
    except FlawlineError as error:
        raise FlawlineError(
            f"train.init: cannot start from the champion, version {version}: {error}."
            " Set train.init=fresh"
        ) from error
