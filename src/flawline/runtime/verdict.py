"""What an inspection returns, and what a verdict log holds a line of."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Literal

FORMAT = 1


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

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    def to_json(self) -> str:
        return json.dumps(self.to_dict())
