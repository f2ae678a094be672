"""What every output is given, and the queue that keeps a slow one from holding up the line."""

from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flawline.core.images import Frame
from flawline.runtime.verdict import Verdict
from flawline.station.chore import Chore
from flawline.station.status import Faults, Model

MOST_LINES_IN_MEMORY = 100_000


@dataclass(slots=True)
class Result:
    frame: Frame | Path | None
    model: Model
    verdict: Verdict
    line: dict[str, Any]
    text: bytes
    """`line` as JSON."""


class Output(ABC):
    name: str

    @abstractmethod
    def start(self) -> None:
        """Raise `FlawlineError` for what the user must mend, such as a port that is taken."""

    @abstractmethod
    def offer(self, result: Result) -> None:
        """Take note of a verdict. The line waits for this, so it may do no input or output."""

    @abstractmethod
    def close(self) -> None: ...


class LineQueue(Chore, Output):
    """Holds lines until `work` has put them somewhere safe. When full, it drops the oldest."""

    def __init__(self, name: str, faults: Faults, every_s: float) -> None:
        super().__init__(name, faults, every_s)
        self._queue: deque[bytes] = deque(maxlen=MOST_LINES_IN_MEMORY)
        self.batch: list[bytes] = []

    def offer(self, result: Result) -> None:
        if len(self._queue) == MOST_LINES_IN_MEMORY:
            self.faults.report(f"{self.name} queue", "it is full, so the oldest lines are lost")
        self._queue.append(result.text)

    def next_batch(self) -> list[bytes]:
        """Return `batch`, refilled if it is empty. Whoever has stored its lines clears it."""
        if not self.batch:
            self.batch = [self._queue.popleft() for _ in range(len(self._queue))]
            self.faults.clear(f"{self.name} queue")
        return self.batch

    def finish(self) -> None:
        if self.batch:  # one that failed earlier, which more lines may be waiting behind
            self.work()
        self.work()
