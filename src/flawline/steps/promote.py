"""Moves the `champion` alias: forward on the gate's word, or back to the champion before."""

from flawline.core.errors import FlawlineError
from flawline.registry.versions import Move, Registry, Version


def promote(registry: Registry, number: int | None = None) -> str:
    """Promote a version, by default the last one registered, and say what happened.

    A version that may not be promoted raises only if it was named.
    """
    with registry.store.lock:
        champion = registry.champion()
        candidate = _find(registry, number) if number is not None else _latest(registry)
        if candidate is None:
            return "Nothing to promote: no version is registered."
        if champion and champion.version == candidate.version:
            return f"Version {candidate.version} is the champion already."
        objection = _objection(candidate, champion)
        # Or the next scheduled run would undo the rollback.
        if not objection and number is None and _was_rolled_back(registry, candidate):
            objection = f"it was rolled back; `flawline promote {candidate.version}` restores it"
        if objection:
            refusal = f"Version {candidate.version} is not promoted: {objection}."
            if number is not None:
                raise FlawlineError(refusal)
            return refusal
        registry.fetch_bundle(candidate)
        previous = champion.version if champion else None
        reason = candidate.entry.reason if candidate.entry else ""
        registry.move_champion(
            Move(action="promote", previous=previous, version=candidate.version, reason=reason)
        )
    return f"Version {candidate.version} is the champion."


def rollback(registry: Registry) -> str:
    """Return to the champion before this one. Each further call goes one further back."""
    with registry.store.lock:
        champion = registry.champion()
        if champion is None:
            raise FlawlineError(f"{registry.name} has no champion to roll back")
        promotions = [move for move in registry.history() if move.action == "promote"]
        earlier = [move.previous for move in promotions if move.version == champion.version]
        if not earlier or earlier[-1] is None:
            raise FlawlineError(f"no champion came before version {champion.version}")
        target = _find(registry, earlier[-1])
        registry.fetch_bundle(target)
        registry.move_champion(
            Move(
                action="rollback",
                previous=champion.version,
                version=target.version,
                reason=f"version {champion.version} was withdrawn",
            )
        )
    return f"Version {target.version} is the champion again."


def _find(registry: Registry, number: int) -> Version:
    for version in registry.versions():
        if version.version == number:
            return version
    raise FlawlineError(f"{registry.name} has no version {number}; `flawline status` lists them")


def _latest(registry: Registry) -> Version | None:
    times = [(v.entry.registered, v) for v in registry.versions() if v.entry]
    return max(times, key=lambda pair: pair[0])[1] if times else None


def _objection(candidate: Version, champion: Version | None) -> str | None:
    entry = candidate.entry
    if entry is None:
        return "it has not been through the gate"
    if entry.outcome != "promote":
        return f"the gate's outcome was {entry.outcome}, as {entry.reason}"
    if champion and (entry.against is None or entry.against != champion.bundle):
        return (
            f"its decision is void, as it was not made against version {champion.version},"
            " today's champion; run `flawline gate` and `flawline register` again"
        )
    return None


def _was_rolled_back(registry: Registry, candidate: Version) -> bool:
    history = registry.history()
    return any(m.action == "rollback" and m.previous == candidate.version for m in history)
