"""Moves the `champion` alias: forward on the gate's word, or back to the champion before."""

from textwrap import shorten

from flawline.core.errors import FlawlineError
from flawline.core.params import ReleaseParams
from flawline.core.params.gate import Approval
from flawline.core.progress import note
from flawline.registry.history import Move
from flawline.registry.ledger import State
from flawline.registry.store import mlflow_faults
from flawline.registry.versions import Registry, Version
from flawline.steps.release import Released, release

MOST_REASON_CHARACTERS = 1000
"""A move has to fit one of MLflow's tags."""


def promote(
    registry: Registry,
    number: int | None = None,
    *,
    force: bool = False,
    reason: str | None = None,
    approval: Approval = "auto",
) -> str:
    """Promote a version, by default the last one registered, and say what happened.

    A version that may not be promoted raises only if it was named. Naming it is a person's
    approval; `force` also overrides the gate, and needs a reason.
    """
    reason = _as_reason(reason)
    if force and (number is None or not reason):
        raise FlawlineError('--force needs a version and a reason: VERSION --force --reason "..."')
    if unfinished := registry.ledger.read().unfinished:
        note(f"First finishing an earlier move ({unfinished.summary()})")
    while True:
        state = registry.ledger.settle()
        candidate = _latest(registry) if number is None else registry.require(number)
        if candidate is None:
            return "Nothing to promote: no version is registered."
        if state.champion == candidate.version and state.standing != "by hand":
            return f"Version {candidate.version} is the champion already."
        objection = _objection(candidate, registry.rival_of(candidate.bundle, state))
        if number is None:
            objection = objection or _need_for_a_person(candidate, state, approval)
        if objection and not force:
            refusal = f"Version {candidate.version} is not promoted: {objection}."
            if number is not None:
                raise FlawlineError(refusal)
            return refusal
        registry.fetch_bundle(candidate)
        if registry.ledger.make(_promotion(candidate, state, reason, objection), state):
            how = ", by force: it is not gated" if objection else ""
            return f"Version {candidate.version} is the champion{how}."


def rollback(registry: Registry, reason: str | None = None) -> str:
    """Return to the champion before this one. Each further call goes one further back.

    A call that finds a rollback under way, or cut short, finishes that one instead.
    """
    reason = _as_reason(reason)
    finished = registry.ledger.read().finished
    state = registry.ledger.settle()
    if _ends_in_rollback(state) and state.history[-1] not in finished:
        return f"Version {state.champion} is the champion again: an earlier rollback is finished."
    target = registry.predecessor(state)
    if target is None:
        raise FlawlineError(
            f"no champion came before version {state.champion}"
            if state.champion
            else f"{registry.name} has no champion to roll back"
        )
    registry.fetch_bundle(target)
    move = Move(
        action="rollback",
        previous=state.champion,
        version=target.version,
        reason=reason or "no reason was given",
    )
    if not registry.ledger.make(move, state) and registry.ledger.read().champion != target.version:
        raise FlawlineError(
            "another command has just moved the champion, so nothing was rolled back;"
            " see `flawline status`, and try again"
        )
    return f"Version {target.version} is the champion again."


def rollback_and_release(
    registry: Registry, params: ReleaseParams, reason: str | None = None
) -> str:
    """Roll back and tell the stations; only the latter if they have missed the last rollback."""
    if params.to is None:
        return rollback(registry, reason)
    state = registry.ledger.read()
    if _ends_in_rollback(state) and not state.unfinished and state.standing != "by hand":
        released = _release(registry, params)
        if released.changed:
            return (
                f"The earlier rollback to version {state.champion} had not reached the stations,"
                f" so this one goes no further back.\n{released}"
            )
    return f"{rollback(registry, reason)}\n{_release(registry, params)}"


def _release(registry: Registry, params: ReleaseParams) -> Released:
    state = registry.ledger.read()
    try:
        with mlflow_faults():
            return release(registry, params)
    except (FlawlineError, OSError) as error:
        remedy = (
            "Another `flawline rollback` goes back past it"
            if state.standing == "by hand"
            else "Mend that, and run `flawline rollback` again: it tells them, and goes no further"
        )
        raise FlawlineError(
            f"the registry is rolled back to version {state.champion}, but THE STATIONS HAVE NOT"
            f" BEEN TOLD: {error}. {remedy}"
        ) from error


def _ends_in_rollback(state: State) -> bool:
    return any(move.action == "rollback" for move in state.history[-1:])


def _as_reason(text: str | None) -> str:
    reason = " ".join((text or "").encode(errors="replace").decode().split())
    if len(reason) > MOST_REASON_CHARACTERS or not reason.isprintable():
        raise FlawlineError(
            f"--reason: expected up to {MOST_REASON_CHARACTERS} printable characters"
        )
    return reason


def _latest(registry: Registry) -> Version | None:
    times = [(v.entry.registered, v) for v in registry.versions() if v.entry]
    return max(times, key=lambda pair: pair[0])[1] if times else None


def _objection(candidate: Version, rival: Version | None) -> str | None:
    entry = candidate.entry
    if entry is None:
        return "it has not been through the gate"
    if entry.outcome != "promote":
        return f"the gate's outcome was {entry.outcome}, as {entry.reason}"
    if rival and (entry.against is None or entry.against != rival.bundle):
        return (
            f"its decision is void, as it was not made against version {rival.version},"
            " the one to beat; run `flawline gate` and `flawline register` again"
        )
    return None


def _need_for_a_person(candidate: Version, state: State, approval: Approval) -> str | None:
    command = f"`flawline promote {candidate.version}`"
    exits = [move for move in state.history if move.previous == candidate.version]
    # Or the next scheduled run would undo what a person did.
    if exits and exits[-1].action != "promote" and state.champion != candidate.version:
        how = "rolled back" if exits[-1].action == "rollback" else "replaced by a person"
        return f"it was {how}; {command} restores it"
    if "manual" in (approval, candidate.entry and candidate.entry.approval):
        return f"the gate passed it, but gate.approval is manual; {command} approves it"
    return None


def _promotion(candidate: Version, state: State, reason: str, objection: str | None) -> Move:
    entry = candidate.entry
    return Move(
        action="force" if objection else "promote",
        previous=state.champion,
        version=candidate.version,
        reason=reason or (entry.reason if entry else ""),
        overrode=objection and shorten(objection, MOST_REASON_CHARACTERS),
        papers=entry.papers if entry else None,
    )
