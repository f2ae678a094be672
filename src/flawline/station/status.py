"""How a station or server is doing: its model, its counts, and what is wrong with it now."""

import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

from flawline.runtime.inspector import Inspector
from flawline.runtime.verdict import UNJUDGED, Verdict

DELAY_BUCKETS_MS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 200, 500, 1000, 5000)
RATE_SECONDS = 60
SOURCE = "source"
OVERLOAD = "dropped in overload"

# Logging, because it does not raise when stderr is a file on a full disk.
log = logging.getLogger("flawline.station")


@contextmanager
def events_on_stderr() -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)


@dataclass(frozen=True)
class Model:
    inspector: Inspector
    version: int | None = None

    @property
    def bundle(self) -> str:
        return self.inspector.manifest.id

    def __str__(self) -> str:
        version = f"version {self.version}, " if self.version else ""
        return f"{version}bundle {self.bundle}, on {self.inspector.engine}"


class Faults:
    """The present fault of each part. Only changes are logged, so a retry adds no noise."""

    def __init__(self) -> None:
        self._by_part: dict[str, str] = {}

    def now(self) -> dict[str, str]:
        return self._by_part.copy()

    def report(self, part: str, fault: str) -> None:
        if self._by_part.get(part) != fault:
            self._by_part[part] = fault
            log.warning("%s: %s", part, fault)

    def clear(self, part: str) -> None:
        if self._by_part.pop(part, None):
            log.info("%s: working again", part)

    @contextmanager
    def watching(self, part: str) -> Iterator[None]:
        """Report whatever the block raises instead of raising it, or clear the part's fault."""
        try:
            yield
        except Exception as error:
            self.report(part, str(error) or type(error).__name__)
        else:
            self.clear(part)


class Status:
    """One thread at a time counts, and any may read. To assign `model` is to swap it."""

    def __init__(self, name: str, model: Model, faults: Faults) -> None:
        self.name, self.model, self.faults = name, model, faults
        self.frames = self.rejects = self.unjudged = 0
        self.delays = [0] * (len(DELAY_BUCKETS_MS) + 1)
        self.total_delay_ms = 0.0
        self.running = True
        self.pulse = 0
        """Goes up while the line's loop is turning, with or without frames."""
        self._started = monotonic()
        self._seconds: deque[list[int]] = deque([[0, 0, 0]], RATE_SECONDS + 1)

    @property
    def ready(self) -> bool:
        """Whether a part that arrives now would be seen."""
        return self.running and SOURCE not in self.faults.now()

    def count(self, verdict: Verdict, delay_ms: float) -> None:
        rejected = verdict.verdict == "reject"
        self.frames += 1
        self.rejects += rejected
        self.unjudged += verdict.reason.startswith(UNJUDGED)
        self.delays[bisect_left(DELAY_BUCKETS_MS, delay_ms)] += 1
        self.total_delay_ms += delay_ms
        if (second := int(monotonic() - self._started)) != self._seconds[-1][0]:
            self._seconds.append([second, 0, 0])
        self._seconds[-1][1] += 1
        self._seconds[-1][2] += rejected

    def rates(self) -> tuple[float, float | None]:
        """Return the last minute's frames a second, and its share of rejects if it had frames."""
        age = monotonic() - self._started
        first = max(0, int(age) - RATE_SECONDS)
        recent = [counts for counts in self._seconds.copy() if counts[0] >= first]
        frames, rejects = (sum(counts[column] for counts in recent) for column in (1, 2))
        return round(frames / max(age - first, 1e-3), 2), rejects / frames if frames else None
