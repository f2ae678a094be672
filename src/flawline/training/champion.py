"""Starting from the champion's weights, with its classes matched to today's by name."""

from pathlib import Path
from tempfile import TemporaryDirectory

from flawline.core.errors import FlawlineError
from flawline.models.detector import Detector
from flawline.models.pretrained import load_relative
from flawline.models.weight_files import read_tensors
from flawline.registry.store import Store
from flawline.registry.versions import Registry
from flawline.training.trained import WEIGHTS, Trained


def load_champion(model: Detector, classes: list[str], store: Store) -> tuple[str, set[str]] | None:
    """Return a description of what was loaded, and the images that it has seen, by hash.

    None means that there is no champion yet.
    """
    registry = Registry(store)
    if (champion := registry.champion()) is None:
        return None
    name = f"version {champion.version}"
    bundle = registry.fetch_bundle(champion)
    try:
        if bundle.manifest.model != model.params.name:
            raise FlawlineError(f"it is {bundle.manifest.model}, not {model.params.name}")
        if not champion.run_id or not store.client.list_artifacts(champion.run_id, "trained"):
            raise FlawlineError("it was trained elsewhere, and this registry lacks its weights")
        with TemporaryDirectory() as scratch:
            folder = Path(store.client.download_artifacts(champion.run_id, "trained", scratch))
            known = Trained.from_folder(folder).classes
            rows = {row: known.index(label) for row, label in enumerate(classes) if label in known}
            load_relative(model, read_tensors(folder / WEIGHTS), "it", rows)
    except FlawlineError as error:
        raise FlawlineError(
            f"train.init: cannot start from the champion, {name}: {error}. Set train.init=fresh"
        ) from error
    return f"the champion, {name}", bundle.seen
