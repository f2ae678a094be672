"""What an inspection returns, and what a verdict log holds a line of."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from flawline.runtime.signals import Signals

FORMAT = 1
# Stations and the monitor know a reject by how its reason starts.
DEFECT, UNCONFIRMED, UNJUDGED = "defect: ", "no good part confirmed", "cannot be judged: "


@dataclass(frozen=True, slots=True)
class Detection:
    label: str
    score: float
    box: list[float]
    """x1, y1, x2, y2 in pixels of the frame."""


@dataclass(frozen=True, slots=True)
class Verdict:
    source: str | None
    verdict: Literal["pass", "reject"]
    reason: str
    detections: list[Detection]
    bundle: str
    time: str
    """ISO 8601, in UTC."""
    latency_ms: float
    signals: Signals = field(default_factory=dict)
    """The numbers that `flawline monitor` reads."""

    def to_dict(self) -> dict[str, Any]:
        # Not `asdict`, whose deep copies take as long as a small model.
        fields: dict[str, Any] = {name: getattr(self, name) for name in self.__match_args__}
        found = [{"label": d.label, "score": d.score, "box": d.box} for d in self.detections]
        return {"format": FORMAT, **fields, "detections": found}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())
