"""`drift.json`: what the monitor found, and what to do about it."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from flawline.core.records import Record

DRIFT = "drift.json"

Cause = Literal["camera", "product", "process", "silent"]
TITLES: dict[Cause, str] = {
    "camera": "camera or light fault",
    "product": "the product has changed, or has a new kind of defect",
    "process": "process alarm, more defects of known kinds",
    "silent": "silent station",
}
ADVICE: dict[Cause, str] = {
    "camera": "Fix the station; do not retrain.",
    "product": "Label what `flawline queue` picks, and retrain.",
    "process": "Look at the machine that makes the parts.",
    "silent": "Check its power, network and service.",
}
NO_VERDICTS = "too few frames: there are no verdicts (in a folder, logs end in .jsonl or .jsonl.gz)"
MOST_TOLD = 3


class Finding(BaseModel):
    cause: Cause
    signal: str
    text: str
    secondary: bool = False
    """Whether another finding may explain it. If so, it is not among the reasons."""


class Stretch(BaseModel):
    frames: int
    start: datetime
    end: datetime
    reject_rate: float


class StationDrift(BaseModel):
    station: str
    drift: bool | None
    bundle: str | None = None
    baseline: Stretch | None = None
    window: Stretch | None = None
    findings: list[Finding] = []
    notes: list[str] = []
    """Where `drift` is null, the first says why."""

    @property
    def causes(self) -> list[Cause]:
        return list(dict.fromkeys(found.cause for found in self.findings if not found.secondary))

    def evidence(self, cause: Cause) -> list[str]:
        return [f.text for f in self.findings if f.cause == cause and not f.secondary]

    def reasons(self) -> list[str]:
        told = [
            f"{TITLES[cause]}: {'; '.join(self.evidence(cause)[:MOST_TOLD])}. {ADVICE[cause]}"
            for cause in self.causes
        ]
        prefix = f"{self.station}: " if self.station else ""
        return [prefix + text for text in (self.notes[:1] if self.drift is None else told)]


class Drift(Record):
    format: int = 1
    drift: bool | None
    """True if any station alarms; else null if any cannot be judged."""
    reasons: list[str]
    causes: list[Cause]
    stations: list[StationDrift]
    lines: int
    skipped_lines: int
    notes: list[str]

    @classmethod
    def of(
        cls, stations: list[StationDrift], lines: int, skipped_lines: int, notes: list[str]
    ) -> Drift:
        words = {station.drift for station in stations}
        drift = True if True in words else False if words == {False} else None
        reasons = [text for s in stations if s.drift is drift for text in s.reasons()]
        return cls(
            drift=drift,
            reasons=reasons if stations else [NO_VERDICTS],
            causes=list(dict.fromkeys(cause for s in stations for cause in s.causes)),
            stations=stations,
            lines=lines,
            skipped_lines=skipped_lines,
            notes=notes,
        )

    @property
    def headline(self) -> str:
        return {True: "Drift", False: "No drift", None: "Cannot tell"}[self.drift]

    def summary(self) -> str:
        count = len(self.stations)
        read = f"{self.lines:,} lines from {count:,} station{'s' * (count != 1)}"
        skipped = f", {self.skipped_lines:,} skipped" if self.skipped_lines else ""
        return "\n  ".join([f"{self.headline} ({read}{skipped}).", *self.reasons, *self.notes])

    def metrics(self) -> dict[str, float]:
        alarms = {f"alarms.{c}": sum(c in s.causes for s in self.stations) for c in TITLES}
        return {
            **({} if self.drift is None else {"drift": float(self.drift)}),
            **alarms,
            "stations": len(self.stations),
            "stations_undecided": sum(station.drift is None for station in self.stations),
            "lines": self.lines,
            "skipped_lines": self.skipped_lines,
        }
