"""The frames whose pixels can still be had: those that stations kept, or `inspect` read."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from flawline.core.errors import ImageError
from flawline.core.images import IMAGE_SUFFIXES, Frame, decode_image
from flawline.core.sampling import spread
from flawline.fleet import uploads
from flawline.fleet.storage import Folder, Storage, is_url, open_storage
from flawline.monitoring.history import UNNAMED
from flawline.monitoring.lines import UNREADABLE, Frames, Line, moment, parse_line


@dataclass(frozen=True)
class Picture:
    line: Line
    suffix: str
    fetch: Callable[[], bytes | None]

    def load(self) -> tuple[bytes, Frame] | None:
        """Return the file and its pixels, or None if it is gone or damaged."""
        with suppress(OSError, ImageError):
            if content := self.fetch():
                return content, decode_image(content)
        return None


class Shelf:
    """Lists the kept frames by name once, and reads only those that are asked for."""

    def __init__(self, places: Sequence[str]) -> None:
        # A log from a bucket must not be able to name files on this machine.
        self._is_local = not any(map(is_url, places))
        self._entries: dict[str, list[tuple[str, Storage, str]]] = {}
        for storage in map(_kept_storage, places):
            keys = storage.keys()
            for key in keys:
                *folders, name = key.split("/")
                if name.endswith(uploads.LINE_SUFFIX) and (
                    at := re.match(uploads.TIME_STAMP, name)
                ):
                    is_upload = folders[-4:-3] == [uploads.STATIONS]
                    owner = folders[-3] if is_upload else f"{storage.url}/{folders}"
                    self._entries.setdefault(owner, []).append((at[0], storage, key))

    def pictures(self, station: str, frames: Frames, most: int) -> list[Picture]:
        """Return up to `most` of a station's pictures, spread over the time of these frames."""
        if not len(frames):
            return []
        if station == UNNAMED:
            lines = frames["line"].tolist() if self._is_local else []
            return spread([picture for line in lines if (picture := _at_source(line))], most)
        start, end = (uploads.time_stamp(moment(time)) for time in frames["time"][[0, -1]])
        found = {}
        for owner, entries in self._entries.items():
            # Beside a station's own log, only the line says whose frame it is.
            if owner == station or "/" in owner:
                for _, storage, key in spread([e for e in entries if start <= e[0] <= end], most):
                    if (picture := _kept(storage, key)) and picture.line.station == station:
                        found[key.rpartition("/")[2]] = picture
        return spread([found[name] for name in sorted(found)], most)


def _kept_storage(place: str) -> Storage:
    path = Path(place).expanduser()
    is_log = not is_url(place) and path.is_file()
    return Folder(uploads.kept_folder(path)) if is_log else open_storage(place)


def _kept(storage: Storage, key: str) -> Picture | None:
    try:
        line = parse_line(_content(storage, key) or b"")
    except UNREADABLE:
        return None
    frame = key.removesuffix(uploads.LINE_SUFFIX) + uploads.FRAME_SUFFIX
    return Picture(line, uploads.FRAME_SUFFIX, partial(_content, storage, frame))


def _content(storage: Storage, key: str) -> bytes | None:
    # A running station may have just made room by deleting it.
    stored = storage.find(key)
    return stored.content if stored else None


def _at_source(line: Line) -> Picture | None:
    path = Path(line.source or "")
    with suppress(OSError):
        if path.suffix.lower() in IMAGE_SUFFIXES and path.is_file():
            return Picture(line, path.suffix.lower(), path.read_bytes)
    return None
