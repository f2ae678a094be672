"""The moves of the `champion` alias, and what follows from them."""

import getpass
import os
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

Action = Literal["promote", "force", "rollback", "by hand"]
Standing = Literal["gated", "forced", "by hand"]
_STANDINGS: dict[Action, Standing] = {"promote": "gated", "force": "forced"}


def now() -> datetime:
    return datetime.now(UTC)


def _who() -> str:
    try:
        user = os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except KeyError, OSError:  # a container's user may have a number and no name
        user = str(os.getuid())
    return f"{user}@{platform.node()}"


class Move(BaseModel, frozen=True):
    """MLflow does not say who moved an alias by hand, or when, so such a move has neither."""

    format: Literal[1] = 1
    action: Action
    previous: int | None
    version: int | None
    """None if the alias was removed by hand."""
    reason: str
    overrode: str | None = None
    """Why the version could not be promoted without force."""
    papers: str | None = None
    """Where, in the version's run, the evidence and the decision of that day lie."""
    by: str | None = Field(default_factory=_who)
    time: datetime | None = Field(default_factory=now)

    @classmethod
    def by_hand(cls, previous: int | None, version: int | None) -> Self:
        return cls(
            action="by hand",
            previous=previous,
            version=version,
            reason="the alias was changed outside flawline",
            by=None,
            time=None,
        )

    def summary(self) -> str:
        start, end = (f"version {v}" if v else "none" for v in (self.previous, self.version))
        when = f"{self.time:%Y-%m-%d %H:%M} UTC, {self.by}" if self.time else "time unknown"
        despite = f", although {self.overrode}" if self.overrode else ""
        return f"{when}: {self.action}, {start} to {end}: {self.reason}{despite}"


class Reign(NamedTuple):
    version: int | None
    standing: Standing


def succession(history: Sequence[Move]) -> list[Reign]:
    """Return the champions that were not withdrawn, oldest first, and how each came to it."""
    reigns: list[Reign] = []
    for move in history:
        if move.action == "rollback":
            while reigns and reigns[-1].version != move.version:
                reigns.pop()
            if reigns:
                continue
        elif move.previous == move.version:  # a move by hand has been made good
            del reigns[-1:]
        reigns.append(Reign(move.version, _STANDINGS.get(move.action, "by hand")))
    return reigns
