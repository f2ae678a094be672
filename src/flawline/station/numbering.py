"""Sequence numbers that go on across restarts, and never repeat, even after a power cut."""

from flawline.core.errors import FlawlineError
from flawline.fleet.storage import Folder
from flawline.station.chore import Chore
from flawline.station.status import Faults

FILE = "sequence"
RESERVE = 100_000


class Numbering(Chore):
    """The file holds a number that none given so far exceeds: the last, after an orderly stop."""

    def __init__(self, state: Folder, faults: Faults) -> None:
        super().__init__("state", faults, every_s=1)
        self._state = state
        stored = state.find(FILE)
        if stored and not stored.content.strip().isdigit():
            raise FlawlineError(f"{state.address(FILE)} is damaged; delete it to count from 1")
        self._last = self._stored = int(stored.content) if stored else 0

    def next(self) -> int:
        self._last += 1
        return self._last

    def start(self) -> None:
        with self.faults.watching(self.name):
            self.work()
        super().start()

    def work(self) -> None:
        if self._stored - self._last < RESERVE // 2:
            self._store(self._last + RESERVE)

    def finish(self) -> None:
        self._store(self._last)

    def _store(self, number: int) -> None:
        self._state.put(FILE, b"%d\n" % number)
        self._stored = number
