"""The channel: one signed file that says which bundle each station is to run."""

import hashlib
import json
import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import AwareDatetime, BaseModel, Field

from flawline.core.errors import FlawlineError
from flawline.fleet.keys import fingerprint

FORMAT = 1
CHANNEL = "channel.json"
MOST_CHANNEL_BYTES = 1_000_000

# Stations make paths of these, so no part may start with a dot.
FileName = Annotated[str, Field(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class ChannelError(FlawlineError):
    """A channel file that is not to be believed."""


class File(BaseModel):
    sha256: str
    size: int

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(sha256=hashlib.sha256(content).hexdigest(), size=len(content))


class Release(BaseModel):
    version: int
    bundle: Annotated[str, Field(pattern=r"^[0-9a-f]+$")]
    files: dict[FileName, File]

    def key(self, name: str = "") -> str:
        """Return where a file lies, in the fleet's storage and in a station's state alike."""
        return f"bundles/{self.bundle}/{name}"


class Canary(BaseModel):
    release: Release
    percent: float
    stations: dict[str, bool]
    """Whether each station that was known at the time takes part."""

    @classmethod
    def among(cls, stations: Iterable[str], release: Release, percent: float) -> Self:
        """Pick the share, rounded up. The same stations come first each time."""
        ranked = sorted(stations, key=_place)
        count = math.ceil(len(ranked) * percent / 100)
        chosen = {name: rank < count for rank, name in enumerate(ranked)}
        return cls(release=release, percent=percent, stations=chosen)

    def includes(self, station: str) -> bool:
        return self.stations.get(station, _place(station) < self.percent)


class Channel(BaseModel):
    model: str
    """The registered model's name."""
    serial: int
    """Higher in each new file, so that a station can tell an old one that is played again."""
    time: AwareDatetime
    stable: Release
    canary: Canary | None = None

    def release_for(self, station: str) -> Release:
        return self.canary.release if self.canary and self.canary.includes(station) else self.stable

    def summary(self) -> str:
        if not self.canary:
            return f"version {self.stable.version} for every station"
        names = sorted(name for name, chosen in self.canary.stations.items() if chosen)
        return (
            f"version {self.canary.release.version} for {self.canary.percent:g}% of the stations"
            f"{' (' + ', '.join(names) + ')' if names else ''},"
            f" version {self.stable.version} for the rest"
        )


class SignedChannel(BaseModel):
    """The file. `channel` stays as stored, so that a field added later breaks no signature."""

    format: int = FORMAT
    channel: dict[str, Any]
    key: Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
    signature: Annotated[str, Field(pattern=r"^[0-9a-f]{128}$")]

    @classmethod
    def sign(cls, channel: Channel, key: Ed25519PrivateKey) -> Self:
        stored = channel.model_dump(mode="json")
        signature = key.sign(_message(stored)).hex()
        return cls(channel=stored, key=fingerprint(key.public_key()), signature=signature)

    @classmethod
    def parse(cls, content: bytes) -> Self:
        try:
            if (found := json.loads(content)["format"]) > FORMAT:
                raise ChannelError(f"{CHANNEL} has format {found}; upgrade flawline to read it")
            signed = cls.model_validate_json(content)
            signed.unverified()
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ChannelError(f"{CHANNEL} is damaged: it is not a signed channel") from error
        return signed

    def to_bytes(self) -> bytes:
        return self.model_dump_json(indent=2).encode() + b"\n"

    def unverified(self) -> Channel:
        return Channel.model_validate(self.channel)

    def verified(self, trusted: Sequence[Ed25519PublicKey]) -> Channel:
        key = next((key for key in trusted if fingerprint(key) == self.key), None)
        if key is None:
            raise ChannelError(f"{CHANNEL} is signed by key {self.key}, which is not trusted")
        try:
            key.verify(bytes.fromhex(self.signature), _message(self.channel))
        except InvalidSignature as error:
            raise ChannelError(f"{CHANNEL} was changed after it was signed") from error
        return self.unverified()


def _message(stored: dict[str, Any]) -> bytes:
    return b"flawline channel 1\n" + json.dumps(stored, sort_keys=True).encode()


def _place(station: str) -> float:
    """Return where a station stands in the queue for canaries, from 0 to 100."""
    return int.from_bytes(hashlib.sha256(station.encode()).digest()[:4]) / 2**32 * 100
