"""A JSON Lines file, which is set aside under its time when it is large."""

import errno
import os
import re
from datetime import UTC, datetime

from flawline.core.errors import FlawlineError
from flawline.fleet.uploads import TIME_STAMP, time_stamp
from flawline.station.config import LogConfig
from flawline.station.outputs.base import LineQueue
from flawline.station.status import Faults

WRITE_S = 0.05


class LogFile(LineQueue):
    closing_s = 10.0

    def __init__(self, config: LogConfig, faults: Faults) -> None:
        super().__init__(f"log {config.path}", faults, WRITE_S)
        self._config, self._path = config, config.path
        self._unwritten = memoryview(b"")
        """What a full disk refused, kept so that the line that it cut is finished later."""

    def start(self) -> None:
        try:
            # To open a pipe would wait for its reader.
            if not self._path.is_fifo():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._path.open("ab").close()
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise FlawlineError(f"{self._path}: {error.strerror}") from error
        if self._ends_torn():
            self._unwritten = memoryview(b"\n")
        super().start()

    def work(self) -> None:
        self._write()
        if lines := self.next_batch():
            self._rotate()
            self._unwritten = memoryview(b"\n".join(lines) + b"\n")
            lines.clear()
            self._write()

    def _write(self) -> None:
        if self._unwritten:
            # Opened each time, so that the file may be moved or deleted under a running station.
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab", buffering=0) as file:
                while self._unwritten:
                    self._unwritten = self._unwritten[file.write(self._unwritten) :]

    def _rotate(self) -> None:
        path = self._path
        is_plain = path.is_file() and not path.is_symlink()
        if not is_plain or path.stat().st_size < self._config.rotate_mb * 1e6:
            return
        path.rename(path.with_stem(f"{path.stem}-{time_stamp(datetime.now(UTC))}"))
        ours = re.compile(f"{re.escape(path.stem)}-{TIME_STAMP}{re.escape(path.suffix)}")
        earlier = sorted(other for other in path.parent.iterdir() if ours.fullmatch(other.name))
        for old in earlier[: -self._config.keep_files]:
            old.unlink()

    def _ends_torn(self) -> bool:
        if not self._path.is_file() or not self._path.stat().st_size:
            return False
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
