"""Makes the stations' channel point to the champion."""

from dataclasses import dataclass

from flawline.core.errors import FlawlineError
from flawline.core.params import ReleaseParams
from flawline.fleet.channel import Channel
from flawline.fleet.keys import read_private_key
from flawline.fleet.publish import Publisher
from flawline.fleet.storage import ConflictError, open_storage
from flawline.registry.versions import Registry

ATTEMPTS = 5


@dataclass(frozen=True)
class Released:
    """`channel` is None if there was nothing to release, or nowhere to release it."""

    message: str
    channel: Channel | None = None
    changed: bool = False

    def __str__(self) -> str:
        return self.message


def release(registry: Registry, params: ReleaseParams) -> Released:
    """Release the champion to `params.to`. Repeating it changes nothing.

    After a rollback `params.canary` is ignored, so that the withdrawn model leaves every station.
    """
    if params.to is None:
        return Released("Nothing is released: release.to is not set.")
    storage, key = open_storage(params.to), read_private_key(params.key)
    for _ in range(ATTEMPTS):
        # The channel before the champion, so that of two racing releases the stale one loses.
        publisher = Publisher(storage, key, registry.name)
        champion = registry.champion()
        if champion is None:
            return Released(f"Nothing is released: {registry.name} has no champion.")
        if champion.standing == "by hand":
            raise FlawlineError(
                f"version {champion.version} is not released: it was made champion by hand, not"
                " through the gate; `flawline promote` or `flawline rollback` sets that right"
            )
        rolled_back = any(move.action == "rollback" for move in registry.history()[-1:])
        percent = None if rolled_back else params.canary
        bundle = registry.fetch_bundle(champion)
        try:
            channel, changed = publisher.publish(bundle, champion.version, percent)
        except ConflictError:
            continue
        verb = "now has" if changed else "already has"
        return Released(f"{storage.url} {verb} {channel.summary()}.", channel, changed)
    raise FlawlineError(f"{storage.url}: other releases keep changing it; try again")
