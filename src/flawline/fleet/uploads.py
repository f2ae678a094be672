"""Where stations put what they have seen, and how to find it again.

In the fleet's bucket or folder:

    stations/NAME/heartbeat.json
    stations/NAME/logs/DAY/STAMP.jsonl.gz      verdict lines; STAMP is that of the last
    stations/NAME/kept/DAY/STAMP.png           a kept frame, at the camera's size and depth
    stations/NAME/kept/DAY/STAMP.kept.json     its verdict line, with `kept` saying why

On the station's own disk:

    verdicts.jsonl                             the log being written
    verdicts-20270102T160000123Z.jsonl         earlier logs
    verdicts.kept/STAMP.png, STAMP.kept.json

A STAMP is a verdict's time and sequence number, so names sort by age. Each `find_` function takes
an `s3://` URL, a folder (the fleet's, or any with logs below it) or one log file.
"""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ValidationError

from flawline.core.errors import FlawlineError
from flawline.core.paths import exists
from flawline.core.progress import note
from flawline.fleet.storage import Folder, Storage, is_url, open_storage

STATIONS = "stations"
HEARTBEAT = "heartbeat.json"
LOG_SUFFIXES = (".jsonl", ".jsonl.gz")
FRAME_SUFFIX, LINE_SUFFIX = ".png", ".kept.json"
MOST_RECORD_BYTES = 1_000_000
TIME_STAMP = r"\d{8}T\d{9}Z"

Why = Literal["uncertain", "reject", "random"]


class Heartbeat(BaseModel):
    """A station's latest word on itself."""

    format: int = 1
    station: str
    time: AwareDatetime
    every_s: float
    """When the next one is due."""
    running: bool
    flawline: str
    bundle: str
    version: int | None
    """The model version; None for a bundle that came from no release."""
    engine: str
    frames: int
    rejects: int
    """This and `frames` count from the station's start; the two rates cover its last minute."""
    frames_per_second: float
    reject_rate: float | None
    faults: dict[str, str]
    """What is wrong now, by the part that it is wrong with: `source`, `update`, an output..."""

    def is_silent(self, now: datetime) -> bool:
        """Whether a station that has not said that it stopped has missed three heartbeats."""
        return self.running and now - self.time > timedelta(seconds=max(3 * self.every_s, 30))


@dataclass(frozen=True)
class Log:
    storage: Storage
    key: str

    def __str__(self) -> str:
        return self.storage.address(self.key)

    def lines(self) -> Iterator[bytes]:
        """Yield the lines unparsed. One may be torn, if the station lost power while writing."""
        if isinstance(self.storage, Folder):
            file: io.BufferedIOBase = (self.storage.root / self.key).open("rb")
        else:
            file = io.BytesIO(self.storage.get(self.key))
        with file:
            try:
                yield from gzip.GzipFile(fileobj=file) if self.key.endswith(".gz") else file
            except (EOFError, gzip.BadGzipFile, zlib.error) as error:
                raise FlawlineError(f"{self} is damaged: {error}") from error


def time_stamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y%m%dT%H%M%S%f}"[:-3] + "Z"


def stamp(line: Mapping[str, Any]) -> str:
    return f"{time_stamp(datetime.fromisoformat(line['time']))}-{line['sequence']:012d}"


def heartbeat_key(station: str) -> str:
    return f"{STATIONS}/{station}/{HEARTBEAT}"


def upload_key(station: str, kind: Literal["logs", "kept"], name: str) -> str:
    """Return the key for a file whose name starts with a stamp."""
    return f"{STATIONS}/{station}/{kind}/{name[:8]}/{name}"


def kept_files(line: Mapping[str, Any], why: Why, png: bytes) -> dict[str, bytes]:
    """Return a kept frame's files by name. Written in this order, no line lacks its frame."""
    marked = json.dumps({**line, "kept": why}).encode()
    return {stamp(line) + FRAME_SUFFIX: png, stamp(line) + LINE_SUFFIX: marked}


def kept_folder(log: Path) -> Path:
    """Return the folder of kept frames beside a log, or beside one of its earlier parts."""
    return log.with_name(re.sub(f"-{TIME_STAMP}$", "", log.stem) + ".kept")


def find_heartbeats(place: str | Path) -> list[Heartbeat]:
    """Return each station's heartbeat, by name. Only the fleet's bucket or folder has any."""
    storage = open_storage(place)
    heartbeats = []
    for key in map(heartbeat_key, storage.folders(STATIONS)):
        if stored := storage.find(key, MOST_RECORD_BYTES):
            try:
                heartbeats.append(Heartbeat.model_validate_json(stored.content))
            except ValidationError:
                note(f"{storage.address(key)} is damaged, and left out")
    return heartbeats


def find_logs(place: str | Path) -> list[Log]:
    """Return the logs in a bucket or folder, each station's oldest first, or the one file named."""
    if not is_url(place):
        path = Path(place).expanduser()
        if not exists(path):
            raise FlawlineError(f"{path}: no such file or folder")
        if not path.is_dir():
            return [Log(Folder(path.parent), path.name)]
    storage = open_storage(place)
    return [Log(storage, key) for key in storage.keys() if key.endswith(LOG_SUFFIXES)]  # noqa: SIM118
