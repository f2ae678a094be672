"""The images in a folder, once or as they arrive. The folder is only ever read."""

import hashlib
import os
import time
from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Event

from flawline.core.errors import FlawlineError, ImageError
from flawline.core.images import IMAGE_SUFFIXES, read_image, visible_files
from flawline.core.output import require_folders
from flawline.core.paths import is_folder
from flawline.fleet.storage import Folder
from flawline.runtime.sources import frames_of, is_video
from flawline.station.config import FolderConfig
from flawline.station.sources.base import Shot, Source
from flawline.station.status import SOURCE, Faults

LOOK_S = 0.05
MOST_SHARE_LOOKING = 0.1
"""Of one core. A folder with many files is looked at less often."""
JUDGED_FILE, SAVE_S = "judged-1", 1.0


class FolderOnce(Source):
    """Images and videos, by name."""

    def __init__(self, config: FolderConfig) -> None:
        require_folders([config.path])
        self._config = config

    def shots(self, stopping: Event) -> Iterator[Shot]:
        for path in list(visible_files(self._config.path)):
            if is_video(path):
                yield from (Shot(name, frame) for name, frame in frames_of(path))
            elif _is_image(path):
                yield self._when_whole(path, stopping)

    def _when_whole(self, path: Path, stopping: Event) -> Shot:
        shot = _shot(path, self._config)
        with suppress(OSError):
            while (age := abs(time.time() - path.stat().st_mtime)) < self._config.patience_s:
                if (age > LOOK_S and _decode(shot, path)) or stopping.wait(LOOK_S):
                    break
        return shot


class WatchedFolder(Source):
    """Images, oldest first. Each version of a file is judged once, even across restarts.

    A file is taken when two looks find it the same and it decodes, or patience runs out.
    Looking, unlike the system's notices, also works on a network share.
    """

    def __init__(self, config: FolderConfig, state: Path, faults: Faults) -> None:
        require_folders([config.path])
        self._config, self._state, self._faults = config, Folder(state), faults
        stored = self._state.find(JUDGED_FILE)
        self._judged = set(array("q", stored.content if stored else b""))
        self._taken, self._saved = self._judged.copy(), self._judged.copy()
        self._first_seen: dict[int, float] = {}
        self._next_save = 0.0

    def shots(self, stopping: Event) -> Iterator[Shot]:
        pause = 0.0
        while not stopping.wait(pause):
            started, settled = time.thread_time(), []
            with self._faults.watching(SOURCE):
                settled = self._look()
            pause = max(LOOK_S, (time.thread_time() - started) / MOST_SHARE_LOOKING)
            for ticket, path in settled:
                if shot := self._take(ticket, path):
                    yield shot
                self._save_now_and_then()
            self._save_now_and_then()

    def judged(self, shot: Shot) -> None:
        if shot.ticket is not None:
            self._judged.add(shot.ticket)

    def close(self) -> None:
        if (judged := self._judged.copy()) != self._saved:
            with self._faults.watching("judged files"):
                self._state.put(JUDGED_FILE, array("q", judged).tobytes())
                self._saved = judged

    def _take(self, ticket: int, path: Path) -> Shot | None:
        shot = _shot(path, self._config, ticket)
        waited = time.monotonic() - self._first_seen[ticket]
        with suppress(OSError):
            is_due = _decode(shot, path) or waited > self._config.patience_s
            # If its writer has gone on since the look, the next look finds it as a new file.
            if is_due and self._ticket(path, path.stat()) == ticket:
                self._taken.add(ticket)
                return shot
        return None

    def _look(self) -> list[tuple[int, Path]]:
        """Return the new files that are as they were at the last look."""
        if not is_folder(self._config.path):
            raise FlawlineError(f"{self._config.path} is gone")
        present: dict[int, tuple[int, Path]] = {}
        for path in filter(_is_image, visible_files(self._config.path)):
            with suppress(FileNotFoundError):
                stat = path.stat()
                present[self._ticket(path, stat)] = stat.st_mtime_ns, path
        # Forget what has left, so that memory follows the folder and not the years.
        self._judged -= self._judged.copy() - present.keys()
        self._taken &= present.keys()
        new = sorted(present.keys() - self._taken, key=present.__getitem__)
        settled = [(ticket, present[ticket][1]) for ticket in new if ticket in self._first_seen]
        now = time.monotonic()
        self._first_seen = {ticket: self._first_seen.get(ticket, now) for ticket in new}
        return settled

    def _ticket(self, path: Path, stat: os.stat_result) -> int:
        name = path.parts[len(self._config.path.parts) :]
        version = repr((name, stat.st_size, stat.st_mtime_ns)).encode()
        return int.from_bytes(hashlib.blake2b(version, digest_size=8).digest(), signed=True)

    def _save_now_and_then(self) -> None:
        if time.monotonic() > self._next_save:
            self.close()
            self._next_save = time.monotonic() + SAVE_S


def _is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def _shot(path: Path, config: FolderConfig, ticket: int | None = None) -> Shot:
    part_id: str | None = path.stem
    if config.part_id:
        found = config.part_id.search(path.name)
        part_id = found and found[min(1, config.part_id.groups)]
    return Shot(str(path), path, part_id, ticket=ticket)


def _decode(shot: Shot, path: Path) -> bool:
    """Put the file's pixels in the shot, unless it is not yet, or not at all, a whole image."""
    try:
        shot.frame = read_image(path)
    except ImageError:
        return False
    return True
