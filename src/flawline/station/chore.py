"""Work that a station does beside the line, where it can be slow or fail without harm."""

import threading
from abc import ABC, abstractmethod

from flawline.station.status import Faults, log

RETRY_S = 1.0


class Chore(ABC):
    """Calls `work` every so often in a thread of its own. What that raises becomes its fault."""

    closing_s = 5.0
    """How long `close` waits for the last round."""

    def __init__(self, name: str, faults: Faults, every_s: float) -> None:
        self.name, self.faults, self.every_s = name, faults, every_s
        self.closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @abstractmethod
    def work(self) -> None: ...

    def finish(self) -> None:
        """Do the last round."""
        self.work()

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self.closing.set()
        self._thread.join(self.closing_s)
        if self._thread.is_alive():
            log.warning("%s: did not finish in %g s", self.name, self.closing_s)

    def _run(self) -> None:
        pause = 0.0
        while not self.closing.wait(pause):
            with self.faults.watching(self.name):
                self.work()
            pause = max(self.every_s, RETRY_S) if self.name in self.faults.now() else self.every_s
        with self.faults.watching(self.name):
            self.finish()
