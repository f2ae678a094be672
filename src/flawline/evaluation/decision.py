"""The gate's answer, with the numbers and reasons behind it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, computed_field

from flawline.core.params.gate import Approval
from flawline.core.records import Record

DECISION = "decision.json"
Outcome = Literal["promote", "reject", "inconclusive"]
Unit = Literal["share", "points", "p", "ms", "MB"]


class Check(BaseModel):
    name: str
    """As in `gate.waive`; after a colon, the class that it is about."""
    value: float | None
    limit: float
    bound: float | None = None
    """The worst that the true value may be, with 95% confidence."""
    unit: Unit = "share"
    status: Literal["passed", "waived", "inconclusive", "failed"]
    detail: str
    more_parts: int | None = None
    """About how many more test parts, mixed as they are now, would settle it."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.status in ("passed", "waived")


class Contest(BaseModel):
    """What the challenger and the champion were compared on, and how it went."""

    images: int
    parts: int
    groups: int
    left_out: int
    """The challenger's test images that the champion had seen, or their near-duplicates."""
    ap50: dict[str, tuple[float, float]] = {}
    """The challenger's and the champion's, for each class that they share."""
    interval: tuple[float, float] | None = None
    """The lower and the upper 95% bound of the challenger's lead in mAP50."""


class Decision(Record):
    format: Literal[1] = 1
    outcome: Outcome
    reason: str
    checks: list[Check]
    waived: list[str]
    bundle: str
    champion: str | None
    """The champion's bundle at the time. The decision is void once another is champion."""
    test_split: str
    test_split_uses: int | None = None
    """How many bundles, this one included, were judged on it; None if no registry was asked."""
    more_parts: int | None = None
    """About how many more labelled test parts would settle it; None if they would not."""
    contest: Contest | None = None
    notes: list[str] = []
    approval: Approval = "auto"

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        return cls.read(folder / DECISION, made_by="gate")

    def summary(self) -> str:
        return f"{self.outcome}: {self.reason}."


def outcome_of(checks: Sequence[Check]) -> Outcome:
    statuses = {check.status for check in checks}
    if "failed" in statuses:
        return "reject"
    return "inconclusive" if "inconclusive" in statuses else "promote"
