"""What a PLC reads, over either protocol, and the thread in which its server runs."""

import asyncio
import threading
from abc import abstractmethod
from concurrent.futures import Future

from flawline.core.errors import FlawlineError
from flawline.runtime.verdict import UNJUDGED
from flawline.station.outputs.base import Output, Result
from flawline.station.status import Status

NONE, PASS, REJECT, NOT_JUDGED = range(4)
SLOTS = 64
"""The latest verdicts, so that a PLC that polls more slowly than parts pass misses none."""
CLOSING_S = 3.0


def slot_value(sequence: int, code: int) -> int:
    """Return 16 bits that hold a verdict and enough of its number to tell it from an old one."""
    return sequence % 4096 * 16 + code


class PlcServer(Output):
    """The station is the server, and nothing on it can be written."""

    def __init__(self, name: str, status: Status) -> None:
        self.name, self.status = name, status
        self.latest: tuple[int, int, str] = (0, NONE, "")
        """Sequence, verdict and part id, replaced together so that they are read together."""
        self.slots = [NONE] * SLOTS
        self.listening: Future[None] = Future()
        self.closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    @abstractmethod
    async def serve(self) -> None:
        """Listen, settle `listening`, and go on until `closing` is set."""

    def start(self) -> None:
        self._thread.start()
        self.listening.result()

    def offer(self, result: Result) -> None:
        verdict, sequence = result.verdict, result.line["sequence"]
        rejected = NOT_JUDGED if verdict.reason.startswith(UNJUDGED) else REJECT
        code = PASS if verdict.verdict == "pass" else rejected
        self.slots[sequence % SLOTS] = slot_value(sequence, code)
        self.latest = sequence, code, result.line.get("part_id", "")

    def close(self) -> None:
        self.closing.set()
        self._thread.join(CLOSING_S)

    def _run(self) -> None:
        try:
            asyncio.run(self.serve())
        except Exception as error:
            if self.listening.done():
                self.status.faults.report(self.name, repr(error))
            else:
                self.listening.set_exception(FlawlineError(f"{self.name} cannot listen: {error}"))
