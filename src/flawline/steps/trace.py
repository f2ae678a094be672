"""Follows a verdict, a bundle or a version back to the run, data, commit and decision behind it."""

import json
import re

from pydantic import BaseModel

from flawline.core.errors import FlawlineError
from flawline.registry.history import Move, Standing
from flawline.registry.store import unless_missing
from flawline.registry.versions import Entry, Registry, Version
from flawline.steps.status import STANDINGS

MOST_CHARACTERS = 1_000_000


class Trace(BaseModel):
    version: int
    bundle: str
    model: str
    standing: Standing | None
    """How it came to be champion; None unless it is."""
    run_id: str
    params: dict[str, str] | None
    """None if this store does not hold the run."""
    data_hash: str
    commit: str | None
    uncommitted_changes: bool | None
    flawline: str
    decision: Entry | None
    moves: list[Move]

    def summary(self) -> str:
        entry = self.decision
        champion = f"; the champion, {STANDINGS[self.standing]}" if self.standing else ""
        changes = ", with uncommitted changes" if self.uncommitted_changes else ""
        rows = {
            "version": [f"{self.version}{champion}"],
            "bundle": [f"{self.bundle}, {self.model}, trained by flawline {self.flawline}"],
            "run": [self.run_id + (", which is not in this store" if self.params is None else "")],
            "data hash": [self.data_hash],
            "commit": [f"{self.commit}{changes}" if self.commit else "none"],
            "params": [f"{key} = {value}" for key, value in sorted((self.params or {}).items())],
            "decision": [f"{entry.outcome}: {entry.reason}" if entry else "none"],
            "waived": entry.waived if entry else [],
            "papers": [entry.papers] if entry and entry.papers else [],
            "moves": [move.summary() for move in self.moves],
        }
        return "\n".join(
            f"{'' if index else title:<11}{line}"
            for title, lines in rows.items()
            for index, line in enumerate(lines)
        )


def trace(registry: Registry, subject: str) -> Trace:
    """`subject` is a version's number, an alias, a bundle's id, or a line of a verdict log."""
    state = registry.ledger.read()
    aliases = {"champion": state.champion, "challenger": state.challenger}
    version = _identify(registry, subject.lstrip("\ufeff").strip(), aliases)
    manifest, run = registry.fetch_bundle(version).manifest, None
    with unless_missing():
        run = registry.store.client.get_run(manifest.lineage.run_id).data
    dirty = run.tags.get("mlflow.source.git.dirty") if run else None
    return Trace(
        version=version.version,
        bundle=manifest.id,
        model=manifest.model,
        standing=state.standing if version.version == state.champion else None,
        run_id=manifest.lineage.run_id,
        params=run.params if run else None,
        data_hash=manifest.lineage.data_hash,
        commit=manifest.lineage.commit,
        uncommitted_changes=dirty == "True" if dirty else None,
        flawline=manifest.lineage.flawline,
        decision=version.entry,
        moves=[move for move in state.history if version.version in (move.previous, move.version)],
    )


def _identify(registry: Registry, subject: str, aliases: dict[str, int | None]) -> Version:
    if subject in aliases:
        if number := aliases[subject]:
            return registry.require(number)
        raise FlawlineError(f"{registry.name} has no {subject}")
    if digits := re.fullmatch(r"[vV]?([0-9]{1,9})", subject):
        return registry.require(int(digits[1]))
    bundle = _bundle_in(subject) if subject.startswith("{") else subject.lower()
    if not re.fullmatch("[0-9a-f]{16}", bundle):
        raise FlawlineError(
            f"{subject[:60]!r}: expected a version, a bundle's id of 16 digits, or a verdict line"
        )
    if version := registry.holding(bundle):
        return version
    raise FlawlineError(
        f"bundle {bundle} is no version of {registry.name}; check registry.model_name and"
        " MLFLOW_TRACKING_URI"
    )


def _bundle_in(line: str) -> str:
    try:
        return str(json.loads(line)["bundle"])
    except (ValueError, KeyError, RecursionError) as error:
        raise FlawlineError(
            f"{line[:60]!r}: expected one whole verdict line, which names its bundle"
        ) from error
