"""Model versions, the `champion` alias, and the history of its moves."""

import getpass
import shutil
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from pydantic import BaseModel, Field

from flawline.core.errors import FlawlineError
from flawline.evaluation.decision import Outcome
from flawline.evaluation.headline import Headline
from flawline.registry.pyfunc import save_model
from flawline.registry.store import Store, unless_missing
from flawline.runtime.bundle import Bundle

CHAMPION = "champion"
MOVE_TAG = "flawline.move."
ENTRY_TAG = "flawline.entry"


def _now() -> datetime:
    return datetime.now(UTC)


class Entry(BaseModel):
    """The gate's latest word on a version. One tag, so that it changes whole or not at all."""

    bundle: str
    model: str
    outcome: Outcome
    reason: str
    against: str | None
    """The champion's bundle when the gate decided."""
    metrics: Headline
    registered: datetime = Field(default_factory=_now)


class Version(BaseModel):
    """`entry` is None for a version that flawline did not register."""

    version: int
    run_id: str | None
    source: str
    entry: Entry | None

    @property
    def bundle(self) -> str | None:
        return self.entry.bundle if self.entry else None


class Move(BaseModel):
    action: Literal["promote", "rollback"]
    previous: int | None
    version: int
    reason: str
    by: str = Field(default_factory=getpass.getuser)
    time: datetime = Field(default_factory=_now)


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.name = store, store.name

    def versions(self) -> list[Version]:
        if not self._model():
            return []
        found: list[ModelVersion] = []
        token = None
        while True:
            page = self.store.client.search_model_versions(f"name='{self.name}'", page_token=token)
            found += page
            if not (token := page.token):
                return sorted(map(_version, found), key=lambda version: version.version)

    def champion(self) -> Version | None:
        model = self._model()
        if not model or CHAMPION not in model.aliases:
            return None
        return _version(self.store.client.get_model_version(self.name, model.aliases[CHAMPION]))

    def history(self) -> list[Move]:
        tags = model.tags if (model := self._model()) else {}
        return [Move.model_validate_json(tags[k]) for k in sorted(tags) if k.startswith(MOVE_TAG)]

    def fetch_bundle(self, version: Version) -> Bundle:
        """Download and verify a version's bundle."""
        with TemporaryDirectory() as scratch:
            try:
                folder = download_artifacts(
                    f"{version.source}/data/bundle", dst_path=scratch, tracking_uri=self.store.uri
                )
                return Bundle.open(Path(folder))
            except (OSError, FlawlineError) as error:
                raise FlawlineError(
                    f"version {version.version} cannot be loaded: {error}"
                ) from error

    def add(self, bundle: Bundle, entry: Entry, papers: dict[str, Path]) -> Version:
        """Store a bundle as a version, unless it is one; either way record `entry` and `papers`."""
        client = self.store.client
        with self.store.lock:
            if not self._model():
                client.create_registered_model(self.name)
            version = next((v for v in self.versions() if v.bundle == entry.bundle), None)
            run_id = (version and version.run_id) or self._run_for(bundle)
            home = f"bundles/{entry.bundle}"
            for name, folder in papers.items():
                client.log_artifacts(run_id, str(folder), f"{home}/{name}")
            stored = entry.model_dump_json()
            if version:
                client.set_model_version_tag(self.name, str(version.version), ENTRY_TAG, stored)
                return version.model_copy(update={"entry": entry})
            with TemporaryDirectory() as scratch:
                copy = shutil.copytree(bundle.folder, Path(scratch, "bundle"))
                save_model(copy, Path(scratch, "model"))
                client.log_artifacts(run_id, str(Path(scratch, "model")), f"{home}/model")
            source = f"{client.get_run(run_id).info.artifact_uri}/{home}/model"
            tags = {ENTRY_TAG: stored, "bundle": entry.bundle}
            return _version(client.create_model_version(self.name, source, run_id, tags))

    def move_champion(self, move: Move) -> None:
        """Record the move and then make it, so that no champion goes unrecorded."""
        history = self.history()
        last = history[-1] if history else None
        # A move that was recorded but cut short is finished, not recorded twice.
        if not last or (last.previous, last.version) != (move.previous, move.version):
            key = f"{MOVE_TAG}{len(history) + 1:06d}"
            self.store.client.set_registered_model_tag(self.name, key, move.model_dump_json())
        self.store.client.set_registered_model_alias(self.name, CHAMPION, str(move.version))

    def _model(self) -> RegisteredModel | None:
        if self.store.exists:
            with unless_missing():
                return self.store.client.get_registered_model(self.name)
        return None

    def _run_for(self, bundle: Bundle) -> str:
        """Return the run that trained the bundle or, if another store holds that, a new one."""
        lineage = bundle.manifest.lineage
        with unless_missing():
            if self.store.client.get_run(lineage.run_id).info.lifecycle_stage == "active":
                return lineage.run_id
        tags = {"trained_in_run": lineage.run_id, "data_hash": lineage.data_hash}
        run_id = self.store.start_run(f"{bundle.manifest.model} (trained elsewhere)", tags)
        self.store.client.set_terminated(run_id)
        return run_id


def _version(stored: ModelVersion) -> Version:
    entry = stored.tags.get(ENTRY_TAG)
    return Version(
        version=int(stored.version),
        run_id=stored.run_id,
        source=stored.source or "",
        entry=Entry.model_validate_json(entry) if entry else None,
    )
