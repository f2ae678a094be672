"""Gives each frame one verdict, in the order in which they came, and none late as a pass."""

import json
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from queue import SimpleQueue
from time import monotonic

from flawline.runtime.verdict import UNJUDGED, Verdict
from flawline.station.numbering import Numbering
from flawline.station.outputs.base import Output, Result
from flawline.station.sources.base import Shot, Source
from flawline.station.status import OVERLOAD, Model, Status

PULSE_S = 0.1
CAMERA_DEADLINE_MS, FILE_DEADLINE_MS = 1000, 60_000
MOST_WAITING_BYTES = 256_000_000
PACE, PACE_FAULT_S = "pace", 60
"""The fault of a station that has lately dropped frames or been late, and how long it stands."""
SOURCE_CLOSING_S = 10


@dataclass(slots=True)
class _Job:
    shot: Shot
    model: Model
    """Fixed as the frame comes in, so that a swap falls between two frames."""
    started: float
    verdict: Verdict | None = None

    def refusal(self, cause: str) -> Verdict:
        return self.model.inspector.refuse(self.shot.source, UNJUDGED + cause)


class Line:
    """One thread reads the source, several judge, and one rejects what is overdue.

    Whichever of them settles the oldest open frame also sends it out, which saves a hand-over.
    """

    def __init__(
        self,
        source: Source,
        outputs: Sequence[Output],
        status: Status,
        numbering: Numbering,
        workers: int,
        deadline_ms: float | None,
    ) -> None:
        self._source, self._outputs, self._status = source, outputs, status
        self._numbering, self._workers = numbering, workers
        deadline_ms = deadline_ms or (CAMERA_DEADLINE_MS if source.live else FILE_DEADLINE_MS)
        self._deadline_s = deadline_ms / 1000
        self._late = f"past the deadline of {deadline_ms:g} ms"
        self._lock = threading.RLock()
        self._open: deque[_Job] = deque()
        self._waiting: SimpleQueue[_Job | None] = SimpleQueue()
        self._room = threading.Semaphore(2 * workers)
        self._stopping, self._finished = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        self._behind_until = 0.0
        # Daemons, since a camera's or an engine's call may never return.
        self._reader = threading.Thread(target=self._read, daemon=True)

    def start(self) -> None:
        self._reader.start()
        for job in (self._keep_time, *[self._judge] * self._workers):
            threading.Thread(target=job, daemon=True).start()

    def stop(self) -> None:
        """Take no more frames. Those already taken still get their verdicts."""
        with self._lock:
            self._stopping.set()
            self._send_settled()

    def wait(self) -> None:
        """Return after the last verdict, or raise what ended the source."""
        while not self._finished.wait(1):  # on Windows, a wait without end is deaf to Ctrl-C
            pass
        self._reader.join(SOURCE_CLOSING_S)  # a camera that is not let go of stays locked
        if self._failure:
            raise self._failure

    def _read(self) -> None:
        try:
            for shot in self._source.shots(self._stopping):
                if not self._source.live:
                    self._room.acquire()
                with self._lock:
                    if self._stopping.is_set():
                        break
                    self._admit(shot)
        except Exception as error:
            self._failure = error
        self.stop()

    def _admit(self, shot: Shot) -> None:
        job = _Job(shot, self._status.model, shot.taken or monotonic())
        self._open.append(job)
        waiting_bytes = self._waiting.qsize() * getattr(shot.frame, "nbytes", 0)
        if self._source.live and waiting_bytes > MOST_WAITING_BYTES:
            shot.frame, shot.fault = None, OVERLOAD
        if shot.fault:
            self._settle(job, job.refusal(shot.fault))
        else:
            self._waiting.put(job)

    def _judge(self) -> None:
        while job := self._waiting.get():
            if job.verdict or job.shot.frame is None:
                continue
            # To start a frame that is nearly due would make it late, and so every one after it.
            if self._source.live and monotonic() - job.started > self._deadline_s / 2:
                self._settle(job, job.refusal(OVERLOAD))
            else:
                self._settle(job, job.model.inspector.inspect(job.shot.frame, job.shot.source))

    def _keep_time(self) -> None:
        pause, next_pulse = 0.0, 0.0
        while not self._finished.wait(pause):
            with self._lock:
                now = monotonic()
                while self._open and now - self._open[0].started >= self._deadline_s:
                    self._settle(self._open[0], self._open[0].refusal(self._late))
                oldest = self._open[0].started if self._open else now
            if now >= next_pulse:
                self._beat(now)
                next_pulse = now + PULSE_S
            pause = min(next_pulse, oldest + self._deadline_s) - now
        for _ in range(self._workers):
            self._waiting.put(None)

    def _beat(self, now: float) -> None:
        self._status.pulse += 1
        if now < self._behind_until:
            self._status.faults.report(PACE, "frames were late or dropped in the last minute")
        else:
            self._status.faults.clear(PACE)

    def _settle(self, job: _Job, verdict: Verdict) -> None:
        with self._lock:
            job.verdict = job.verdict or verdict
            self._send_settled()

    def _send_settled(self) -> None:
        while self._open and (verdict := self._open[0].verdict):
            self._send(self._open.popleft(), verdict)
        if self._stopping.is_set() and not self._open:
            self._finished.set()

    def _send(self, job: _Job, verdict: Verdict) -> None:
        delay_s = monotonic() - job.started
        if delay_s > self._deadline_s and not verdict.reason.startswith(UNJUDGED):
            verdict = job.refusal(self._late)
        if verdict.reason.endswith((self._late, OVERLOAD)):
            self._behind_until = monotonic() + PACE_FAULT_S
        line = verdict.to_dict()
        line["station"], line["sequence"] = self._status.name, self._numbering.next()
        line["delay_ms"] = round(1000 * delay_s, 3)
        if job.shot.part_id is not None:
            line["part_id"] = job.shot.part_id
        self._status.count(verdict, line["delay_ms"])
        result = Result(job.shot.frame, job.model, verdict, line, json.dumps(line).encode())
        for output in self._outputs:
            try:
                output.offer(result)
            except Exception as error:  # the other outputs must still get it
                self._status.faults.report(output.name, repr(error))
        self._source.judged(job.shot)
        if not self._source.live:
            self._room.release()
