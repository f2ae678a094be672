"""Model versions, with the gate's word on each, and which of them is champion."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from mlflow.artifacts import download_artifacts
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from pydantic import BaseModel, Field, ValidationError

from flawline.core.errors import FlawlineError
from flawline.core.params.gate import Approval, RegistryParams
from flawline.evaluation.decision import Outcome
from flawline.evaluation.headline import Headline
from flawline.registry.history import Move, Standing, now, succession
from flawline.registry.ledger import CHALLENGER, Ledger, State
from flawline.registry.pyfunc import save_model
from flawline.registry.store import (
    TAKEN,
    Store,
    mlflow_faults,
    unless,
    unless_missing,
    without_password,
)
from flawline.runtime.bundle import Bundle

ENTRY_TAG = "flawline.entry"


class Entry(BaseModel):
    """The gate's latest word on a version. One tag, so that it changes whole or not at all."""

    format: Literal[1] = 1
    bundle: str
    model: str
    outcome: Outcome
    reason: str
    against: str | None
    """The champion's bundle when the gate decided."""
    metrics: Headline
    waived: list[str] = []
    approval: Approval = "auto"
    papers: str | None = None
    """Where, in the version's run, the evidence and the decision lie."""
    test_splits: list[str] = []
    """Each test split that the bundle has been judged on."""
    registered: datetime = Field(default_factory=now)


class Version(BaseModel):
    version: int
    run_id: str | None
    """The run that trained it or, if another store holds that, one that stands in for it."""
    source: str
    entry: Entry | None
    """None for a version that flawline did not register."""
    standing: Standing | None = None
    """How it came to be champion; None unless it is."""

    @property
    def bundle(self) -> str | None:
        return self.entry.bundle if self.entry else None

    @property
    def gated(self) -> bool:
        """Whether it is champion on the gate's word, and not by force or by hand."""
        return self.standing == "gated"

    def summary(self, model_name: str) -> str:
        return f"Bundle {self.bundle} is version {self.version} of {model_name}."


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.name, self.ledger = store, store.name, Ledger(store)

    def versions(self) -> list[Version]:
        if not self.ledger.model():
            return []
        found: list[ModelVersion] = []
        token = None
        while True:
            page = self.store.client.search_model_versions(f"name='{self.name}'", page_token=token)
            found += page
            if not (token := page.token):
                return sorted(map(_version, found), key=lambda version: version.version)

    def find(self, number: int | None) -> Version | None:
        if number is not None and 0 < number < 2**31 and self.store.exists:
            with unless_missing():
                return _version(self.store.client.get_model_version(self.name, str(number)))
        return None

    def require(self, number: int) -> Version:
        if version := self.find(number):
            return version
        raise FlawlineError(f"{self.name} has no version {number}; `flawline status` lists them")

    def champion(self, state: State | None = None) -> Version | None:
        state = state or self.ledger.read()
        if state.champion is None:
            return None
        return self.require(state.champion).model_copy(update={"standing": state.standing})

    def history(self) -> list[Move]:
        return self.ledger.read().history

    def predecessor(self, state: State) -> Version | None:
        """Return the champion before this one, of those not withdrawn or deleted."""
        earlier = (reign.version for reign in reversed(succession(state.history)))
        found = (self.find(number) for number in earlier if number != state.champion)
        return next(filter(None, found), None)

    def rival_of(self, bundle_id: str | None, state: State | None = None) -> Version | None:
        """Return the version that a bundle must beat.

        That is the champion, but one put there by hand has yet to beat the one that it displaced.
        """
        state = state or self.ledger.read()
        champion = self.champion(state)
        if champion and champion.standing == "by hand" and champion.bundle == bundle_id:
            return self.predecessor(state)
        return champion

    def judged_on(self, test_split: str) -> set[str]:
        """Return the registered bundles that the gate has judged on a test split."""
        entries = (version.entry for version in self.versions() if version.entry)
        return {entry.bundle for entry in entries if test_split in entry.test_splits}

    def fetch_bundle(self, version: Version) -> Bundle:
        """Download and verify a version's bundle."""
        with TemporaryDirectory() as scratch:
            try:
                folder = download_artifacts(
                    f"{version.source}/data/bundle", dst_path=scratch, tracking_uri=self.store.uri
                )
                bundle = Bundle.open(Path(folder))
                if version.bundle not in (None, bundle.manifest.id):
                    raise FlawlineError(f"its files are those of bundle {bundle.manifest.id}")
            except (OSError, FlawlineError, MlflowException) as error:
                raise FlawlineError(
                    f"version {version.version} cannot be loaded: {without_password(error)}"
                ) from error
        return bundle

    def add(self, bundle: Bundle, entry: Entry, papers: dict[str, Path], card: str) -> Version:
        """Store a bundle as a version, unless it is one, and make it the challenger.

        Files go first, so that a version never lacks them. Either way `entry` and `card` become the
        version's, and `papers` are stored under `entry.papers`.
        """
        client = self.store.client
        with self.store.lock:
            known = self.holding(entry.bundle)
            run_id = (known and known.run_id) or self._run_for(bundle)
            if not (known and known.entry and known.entry.papers == entry.papers):
                for name, folder in papers.items():
                    client.log_artifacts(run_id, str(folder), f"{entry.papers}/{name}")
            if known:
                version = self._update(known, bundle, run_id, entry, card)
            else:
                version = self._create(bundle, run_id, entry, card)
            state = self.ledger.read()
            if version.version not in (state.champion, state.challenger):
                self.ledger.point(CHALLENGER, version.version)
        return version

    def holding(self, bundle_id: str) -> Version | None:
        return next((version for version in self.versions() if version.bundle == bundle_id), None)

    def _create(self, bundle: Bundle, run_id: str, entry: Entry, card: str) -> Version:
        client, source = self.store.client, self._upload(bundle, run_id)
        if not self.ledger.model():
            with unless(TAKEN):
                client.create_registered_model(self.name)
        tags = {ENTRY_TAG: entry.model_dump_json(), "bundle": entry.bundle}
        ours = _version(
            client.create_model_version(self.name, source, run_id, tags, description=card)
        )
        # Another machine may have registered the same bundle meanwhile. The first stays.
        first = self.holding(entry.bundle) or ours
        if first.version != ours.version:
            with unless_missing():
                client.delete_model_version(self.name, str(ours.version))
        return first

    def _update(
        self, known: Version, bundle: Bundle, run_id: str, entry: Entry, card: str
    ) -> Version:
        try:
            self.fetch_bundle(known)
        except FlawlineError:
            self._upload(bundle, run_id)
        splits = {*entry.test_splits, *(known.entry.test_splits if known.entry else ())}
        entry = entry.model_copy(update={"test_splits": sorted(splits)})
        client, number = self.store.client, str(known.version)
        client.set_model_version_tag(self.name, number, ENTRY_TAG, entry.model_dump_json())
        client.update_model_version(self.name, number, card)
        return known.model_copy(update={"entry": entry})

    def _upload(self, bundle: Bundle, run_id: str) -> str:
        """Store a bundle as an MLflow model, and return its address."""
        client, home = self.store.client, f"bundles/{bundle.manifest.id}/model"
        with TemporaryDirectory() as scratch:
            copy = shutil.copytree(bundle.folder, Path(scratch, "bundle"))
            save_model(copy, Path(scratch, "model"))
            client.log_artifacts(run_id, str(Path(scratch, "model")), home)
        return f"{client.get_run(run_id).info.artifact_uri}/{home}"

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


@contextmanager
def open_registry(params: RegistryParams) -> Iterator[Registry]:
    """Yield the working folder's registry, and report MLflow's faults as the user's to mend."""
    with mlflow_faults():
        yield Registry(Store(Path.cwd(), params.model_name))


def _version(stored: ModelVersion) -> Version:
    version = Version(
        version=int(stored.version),
        run_id=stored.run_id or None,
        source=stored.source or "",
        entry=None,
    )
    # A tag that was edited is no longer the gate's word.
    with suppress(KeyError, ValidationError):
        version.entry = Entry.model_validate_json(stored.tags[ENTRY_TAG])
    return version
