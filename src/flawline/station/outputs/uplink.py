"""Sends heartbeats, logs and kept frames to the fleet's storage, by way of a spool on disk."""

import gzip
import json
from datetime import UTC, datetime
from time import monotonic

from flawline import __version__
from flawline.core.records import printable
from flawline.fleet.channel import CHANNEL
from flawline.fleet.storage import Folder, Storage
from flawline.fleet.uploads import Heartbeat, heartbeat_key, stamp, upload_key
from flawline.station.outputs.base import LineQueue
from flawline.station.spool import Spool
from flawline.station.status import Status

LOG_SUFFIX = ".jsonl.gz"


def heartbeat(status: Status, every_s: float) -> Heartbeat:
    model, (frames_per_second, reject_rate) = status.model, status.rates()
    return Heartbeat(
        station=status.name,
        time=datetime.now(UTC),
        every_s=every_s,
        running=status.running,
        flawline=__version__,
        bundle=model.bundle,
        version=model.version,
        engine=model.inspector.engine,
        frames=status.frames,
        rejects=status.rejects,
        frames_per_second=frames_per_second,
        reject_rate=reject_rate,
        faults={part: printable(fault) for part, fault in status.faults.now().items()},
    )


class Uplink(LineQueue):
    closing_s = 30.0

    def __init__(
        self, storage: Storage, spool: Spool, status: Status, every_s: float, beside_release: bool
    ) -> None:
        super().__init__("upload", status.faults, every_s)
        self._storage, self._spool, self._status = storage, spool, status
        self._beside_release = beside_release

    def work(self) -> None:
        # Apart, so that a full disk still gets its heartbeat out, which says so.
        with self.faults.watching("spool"):
            self._spool_lines()
        # A share that is not mounted looks like an empty folder, where uploads would be stranded.
        if self._beside_release and isinstance(self._storage, Folder):
            self._storage.get(CHANNEL)
        beat = heartbeat(self._status, self.every_s).model_dump_json(indent=2)
        self._storage.put(heartbeat_key(self._status.name), beat.encode())
        # A long backlog must not put off the next heartbeat.
        until = monotonic() + (self.closing_s if self.closing.is_set() else max(self.every_s, 5))
        while monotonic() < until and (oldest := self._spool.oldest()):
            self._upload(*oldest)
            self._spool.remove(oldest[0])
        if self.batch:
            self._upload(*self._packed())
            self.batch.clear()

    def _spool_lines(self) -> None:
        if self.next_batch():
            self._spool.put(*self._packed())
            self.batch.clear()
        if self._spool.overflowed:
            raise OSError("it is over spool_mb, so its oldest files are lost")

    def _packed(self) -> tuple[str, bytes]:
        content = gzip.compress(b"\n".join(self.batch) + b"\n", compresslevel=1)
        return stamp(json.loads(self.batch[-1])) + LOG_SUFFIX, content

    def _upload(self, name: str, content: bytes) -> None:
        is_log = name.endswith(LOG_SUFFIX)
        key = upload_key(self._status.name, "logs" if is_log else "kept", name)
        self._storage.put(key, content)
