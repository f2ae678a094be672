"""The gate's answer, with the numbers and reasons behind it."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, computed_field

from flawline.core.records import Record

DECISION = "decision.json"
Outcome = Literal["promote", "reject", "inconclusive"]


class Check(BaseModel):
    name: str
    value: float | None
    limit: float
    bound: float | None = None
    status: Literal["passed", "waived", "inconclusive", "failed"]
    detail: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        return self.status in ("passed", "waived")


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

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        return cls.read(folder / DECISION, made_by="gate")
