"""Puts a bundle in the fleet's storage, and then the signed channel that points to it."""

import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from flawline.core.errors import FlawlineError
from flawline.fleet.channel import (
    CHANNEL,
    MOST_CHANNEL_BYTES,
    Canary,
    Channel,
    ChannelError,
    File,
    Release,
    SignedChannel,
)
from flawline.fleet.storage import Storage
from flawline.fleet.uploads import find_heartbeats
from flawline.runtime.bundle import MANIFEST, Bundle

# A station that has been silent for longer would make a canary that nobody hears.
HEARD_WITHIN = timedelta(days=1)


class Publisher:
    """Reads the channel when made, and replaces only that: else it raises `ConflictError`."""

    def __init__(self, storage: Storage, key: Ed25519PrivateKey, model: str) -> None:
        self._storage, self._key, self._model = storage, key, model
        self._stored = storage.find(CHANNEL, MOST_CHANNEL_BYTES)
        self._claimed: Channel | None = None
        self._ours: Channel | None = None
        # A full release mends a damaged channel, or one signed by a key that is being retired.
        with suppress(ChannelError):
            if self._stored:
                signed = SignedChannel.parse(self._stored.content)
                self._claimed = signed.unverified()
                self._ours = signed.verified([key.public_key()])
        if self._claimed and self._claimed.model != model:
            raise FlawlineError(
                f"{storage.url} holds releases of the model {self._claimed.model!r}, not {model!r};"
                " give each model a place of its own"
            )

    def publish(self, bundle: Bundle, version: int, percent: float | None) -> tuple[Channel, bool]:
        """Release to all, or to a share. Return the channel, and whether it has changed."""
        files = _files_of(bundle)
        hashes = {name: File.of(content) for name, content in files.items()}
        release = Release(version=version, bundle=bundle.manifest.id, files=hashes)
        stable, canary = self._plan(release, percent)
        for name, content in files.items():
            stored = self._storage.find(release.key(name))
            if not stored or stored.content != content:
                self._storage.put(release.key(name), content)
        if self._ours and (self._ours.stable, self._ours.canary) == (stable, canary):
            return self._ours, False
        now = datetime.now(UTC)
        # By the clock too, so that stations still follow after the storage is lost or wound back.
        serial = max(int(now.timestamp() * 1000), self._ours.serial + 1 if self._ours else 0)
        channel = Channel(model=self._model, serial=serial, time=now, stable=stable, canary=canary)
        content = SignedChannel.sign(channel, self._key).to_bytes()
        self._storage.put_if(CHANNEL, content, self._stored.tag if self._stored else None)
        return channel, True

    def _plan(self, release: Release, percent: float | None) -> tuple[Release, Canary | None]:
        if percent is None or percent >= 100 or not self._stored:
            return release, None
        if self._claimed and self._claimed.stable.bundle == release.bundle:
            return release, None
        # A canary signs the other stations' release again, so that must be known to be ours.
        if not self._ours:
            raise FlawlineError(
                f"{self._storage.address(CHANNEL)} is not signed by this key, so a canary cannot"
                " build on it; use the key that signed it, or release with --canary 100"
            )
        running = self._ours.canary
        if running and (running.release, running.percent) == (release, percent):
            return self._ours.stable, running
        earliest = datetime.now(UTC) - HEARD_WITHIN
        heard = [b.station for b in find_heartbeats(self._storage.url) if b.time > earliest]
        return self._ours.stable, Canary.among(heard, release, percent)


def _files_of(bundle: Bundle) -> dict[str, bytes]:
    # Only the keys that were stored, as the id covers just those.
    manifest = bundle.manifest.model_dump(mode="json", exclude_unset=True)
    return {**bundle.files, MANIFEST: json.dumps(manifest, indent=2, sort_keys=True).encode()}
