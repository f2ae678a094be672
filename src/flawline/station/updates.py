"""Follows the channel. A model is run only once it is verified, and any failure keeps the last."""

import shutil
from contextlib import suppress
from pathlib import Path
from time import monotonic

from pydantic import BaseModel, ValidationError

from flawline.core.errors import BundleError, FlawlineError
from flawline.fleet.channel import (
    CHANNEL,
    MOST_CHANNEL_BYTES,
    Channel,
    ChannelError,
    File,
    Release,
    SignedChannel,
)
from flawline.fleet.keys import read_public_key
from flawline.fleet.storage import Folder, Storage, open_storage
from flawline.runtime.bundle import Bundle
from flawline.runtime.inspector import Inspector
from flawline.station.chore import Chore
from flawline.station.config import StationConfig
from flawline.station.status import Faults, Model, Status, log

FILE = "release.json"
UPDATE = "update"
POLLS_BEFORE_RETRY = 6
"""A bundle that failed is not fetched and loaded at every poll, as that takes the line's cores."""


class _Memory(BaseModel):
    """One file, so that a kill at any moment leaves either the old model or the new."""

    format: int = 1
    release: str
    model: str | None = None
    serial: int = 0
    """The highest seen, even if its bundle could not be run."""
    running: SignedChannel | None = None


def load_inspector(folder: Path, config: StationConfig, current: Model | None = None) -> Inspector:
    bundle = Bundle.open(folder)
    # To race the engines beside a running line would take its cores, and could crown the slower.
    if current and current.inspector.manifest.precision == bundle.manifest.precision:
        with suppress(BundleError):
            return Inspector(bundle, config.threads, current.inspector.engine, config.parallel)
    return Inspector(bundle, config.threads, config.engine, config.parallel)


class Follower:
    def __init__(self, release: str, config: StationConfig) -> None:
        self._config, self._state = config, Folder(config.state)
        self._storage = open_storage(config.locate(release))
        self._keys = [read_public_key(path) for path in config.public_keys]
        self._memory = self._recall(release)
        self._failed: tuple[int, float, str] | None = None

    def first(self, faults: Faults) -> Model:
        """Return the released model or, failing that, the last good one."""
        with faults.watching(UPDATE):
            return self.latest(None)
        cause = faults.now()[UPDATE]
        if not self._memory.running:
            raise FlawlineError(f"no model to start with: {cause}")
        try:
            release = self._memory.running.verified(self._keys).release_for(self._config.name)
            return self._load(release, self._state, None)
        except FlawlineError as error:
            raise FlawlineError(f"{cause}; nor can the last model be used: {error}") from error

    def latest(self, current: Model | None) -> Model:
        """Return the model that this station is due, which may be `current`, or raise why not."""
        signed = SignedChannel.parse(self._storage.get(CHANNEL, MOST_CHANNEL_BYTES))
        channel = signed.verified(self._keys)
        self._accept(channel)
        release = channel.release_for(self._config.name)
        if current and current.bundle == release.bundle:
            self._remember(running=signed)
            same = current.version == release.version
            return current if same else Model(current.inspector, release.version)
        model = self._try(release, channel.serial, current)
        before = self._memory.running
        self._remember(running=signed)
        if before and (previous := self._bundle_in(before)) != model.bundle:
            self._forget_all_but(model.bundle, previous)
        return model

    def _accept(self, channel: Channel) -> None:
        if self._memory.model not in (None, channel.model):
            raise ChannelError(
                f"{CHANNEL} is for the model {channel.model!r}, not {self._memory.model!r};"
                f" if that is meant, delete {self._state.address(FILE)} and restart"
            )
        if channel.serial < self._memory.serial:
            raise ChannelError(f"{CHANNEL} is older than one seen before, so it is a replay")
        self._remember(model=channel.model, serial=channel.serial)

    def _try(self, release: Release, serial: int, current: Model | None) -> Model:
        if self._failed and self._failed[0] == serial and monotonic() < self._failed[1]:
            raise BundleError(self._failed[2])
        try:
            return self._load(release, self._storage, current)
        except FlawlineError as error:
            fault = f"version {release.version} is not used: {error}"
            self._failed = serial, monotonic() + POLLS_BEFORE_RETRY * self._config.poll_s, fault
            raise BundleError(fault) from error

    def _load(self, release: Release, origin: Storage, current: Model | None) -> Model:
        for name, signed in release.files.items():
            key = release.key(name)
            if (held := self._state.find(key)) and File.of(held.content) == signed:
                continue
            if File.of(content := origin.get(key, signed.size)) != signed:
                raise BundleError(f"{key} is damaged: its hash is not the signed one")
            self._state.put(key, content)
        inspector = load_inspector(self._state.root / release.key(), self._config, current)
        return Model(inspector, release.version)

    def _bundle_in(self, signed: SignedChannel) -> str:
        return signed.unverified().release_for(self._config.name).bundle

    def _forget_all_but(self, *bundles: str) -> None:
        for folder in (self._state.root / "bundles").glob("[0-9a-f]" * 16):
            if folder.name not in bundles:
                shutil.rmtree(folder, ignore_errors=True)

    def _recall(self, release: str) -> _Memory:
        stored = self._state.find(FILE)
        with suppress(ValidationError):
            memory = _Memory.model_validate_json(stored.content if stored else "")
            # Another release may be another product's, whose model must not judge this one.
            if memory.release == release.rstrip("/"):
                return memory
        return _Memory(release=release.rstrip("/"))

    def _remember(self, **changes: object) -> None:
        memory = self._memory.model_copy(update=changes)
        if memory != self._memory:
            self._state.put(FILE, memory.model_dump_json(indent=2).encode())
            self._memory = memory


class Updater(Chore):
    def __init__(self, follower: Follower, status: Status, every_s: float) -> None:
        super().__init__(UPDATE, status.faults, every_s)
        self._follower, self._status = follower, status

    def work(self) -> None:
        if (model := self._follower.latest(self._status.model)) is not self._status.model:
            self._status.model = model
            log.info("now running %s", model)

    def finish(self) -> None:
        """Leave the fault standing, for the last heartbeat to carry."""
        if fault := self.faults.now().get(UPDATE):
            raise FlawlineError(fault)
