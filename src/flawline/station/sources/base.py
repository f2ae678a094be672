"""What every source of frames gives, and how a camera that is lost is found again."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from flawline.core.images import Frame
from flawline.station.status import SOURCE, Faults

RECONNECT_S = 1.0


@dataclass(slots=True)
class Shot:
    """A frame, which the source must not write to again, or else the `fault` that cost it."""

    source: str
    frame: Frame | Path | None
    part_id: str | None = None
    taken: float | None = None
    """When, by `time.monotonic`, if the deadline is to count from before now."""
    fault: str | None = None
    ticket: int | None = None
    """The source's own note, for `judged`."""


class Source(ABC):
    live = False
    """A live source cannot wait, so frames are dropped when the station falls behind."""

    @abstractmethod
    def shots(self, stopping: Event) -> Iterator[Shot]: ...

    def judged(self, shot: Shot) -> None:  # noqa: B027
        """Hear that a shot's verdict has gone out. This must be quick."""

    def close(self) -> None:  # noqa: B027
        """Hear that the last verdict has gone out."""


class Camera(Source):
    """A live source that reports its loss, and tries again until it is back."""

    live = True

    def __init__(self, name: str, faults: Faults) -> None:
        self.name, self._faults = name, faults
        faults.report(SOURCE, f"waiting for {name}")

    @abstractmethod
    def grab(self, stopping: Event) -> Iterator[Shot]:
        """Connect, call `connected`, and yield shots; raise when the camera is gone."""

    def connected(self) -> None:
        self._faults.clear(SOURCE)

    def shots(self, stopping: Event) -> Iterator[Shot]:
        while not stopping.is_set():
            try:
                yield from self.grab(stopping)
            except Exception as error:  # each camera library has its own
                self._faults.report(SOURCE, f"{self.name} is lost: {error}")
                stopping.wait(RECONNECT_S)
