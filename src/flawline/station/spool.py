"""A folder of files that wait their turn, in which the oldest make room for the newest."""

import re
import threading
from pathlib import Path

from flawline.fleet.storage import Folder
from flawline.fleet.uploads import TIME_STAMP

WAITING = ".waiting"
"""Added to names, so that what is yet to be sent is not also found as a log or a kept frame."""


class Spool:
    """Names start with a time stamp. Any other file in the folder is left alone."""

    def __init__(self, folder: Path, most_mb: float, suffix: str = WAITING) -> None:
        self._folder, self._most_bytes, self._suffix = Folder(folder), most_mb * 1e6, suffix
        self._lock = threading.Lock()
        files = sorted(path for path in folder.glob(f"*{suffix or '.*'}") if _is_ours(path))
        self._sizes = {path.name.removesuffix(suffix): path.stat().st_size for path in files}
        self._bytes = sum(self._sizes.values())
        self.overflowed = False
        """Whether a file has had to make room since the spool was last empty."""

    def put(self, name: str, content: bytes) -> None:
        self._folder.put(name + self._suffix, content)
        with self._lock:
            self._bytes += len(content) - self._sizes.get(name, 0)
            self._sizes[name] = len(content)
        while self._bytes > self._most_bytes and (oldest := self._oldest_name()):
            self.remove(oldest)
            self.overflowed = True

    def oldest(self) -> tuple[str, bytes] | None:
        while name := self._oldest_name():
            if stored := self._folder.find(name + self._suffix):
                return name, stored.content
            self.remove(name)
        self.overflowed = False
        return None

    def remove(self, name: str) -> None:
        (self._folder.root / (name + self._suffix)).unlink(missing_ok=True)
        with self._lock:
            self._bytes -= self._sizes.pop(name, 0)

    def _oldest_name(self) -> str | None:
        with self._lock:
            return next(iter(self._sizes), None)


def _is_ours(path: Path) -> bool:
    return bool(re.match(TIME_STAMP, path.name))
