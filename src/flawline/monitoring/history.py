"""Reads from the logs as much of each station's history as monitoring needs, in bounded memory."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np

from flawline.core.errors import FlawlineError
from flawline.core.params import MonitorParams
from flawline.core.progress import progress
from flawline.core.sampling import spread
from flawline.fleet.storage import StorageError, is_url
from flawline.fleet.uploads import TIME_STAMP, Log, find_logs, time_stamp
from flawline.monitoring.lines import Frames, Line, moment, parse_line, seconds, to_frames
from flawline.runtime.verdict import FORMAT

UNNAMED = ""
"""The station of the lines that `flawline inspect` writes."""
LINES_AT_ONCE = 20_000
LOGS_FOR_TRENDS = 30
_STAMPED = re.compile(rf"(.*?)(?:\d{{8}}/)?({TIME_STAMP})[^/]*")


class History:
    """Each station's frames in order of time, each once, from its commissioning on.

    Of a long history it holds the start, each bundle's start, the end, and a sample of the whole.
    """

    def __init__(self, places: Sequence[str], params: MonitorParams) -> None:
        self.lines = self.skipped = 0
        self.faults: list[str] = []
        self._params = params
        self._parts: dict[str, list[Frames]] = defaultdict(list)
        self._last_bundles: dict[str, str | None] = {}
        self._counts: dict[str, int] = {}
        with progress(None, "Reading logs", unit=" lines", unit_scale=True) as self._bar:
            for series in _series([log for place in places for log in find_logs(place)]):
                self._read_series(series)
        # One torn line may be all that a new log has.
        if self.skipped > 1 and not self.lines:
            raise FlawlineError(
                f"{self.faults[0]}; expected what `flawline inspect --json` writes, in UTF-8"
            )
        self.stations = {name: self._settle(name) for name in sorted(self._parts)}

    def _read_series(self, logs: list[Log]) -> None:
        """Read the ends of one station's logs, whose names sort by age, and a few between."""
        if len(logs) > 1:
            station = next((line.station for line in _peek(logs[-1])), None)
            if since := commissioning(self._params, station or UNNAMED):
                after = [log for log in logs if _stamp(log) >= time_stamp(moment(since))]
                logs = after or logs[-1:]
        # A log at the edge may hold only lines from before the time that is sought.
        self._read_enough(logs[:1], 1)
        self._read_enough(logs[1:], self._params.baseline_frames)
        self._read_enough(logs[::-1], self._params.window_frames)
        if len(logs) > 1:
            bundle = self._last_bundle(logs[-1])
            swap = bisect_left(logs, True, key=lambda log: self._last_bundle(log) == bundle)
            self._read_enough(logs[swap : swap + 1], 1)
            self._read_enough(logs[swap + 1 :], self._params.baseline_frames)
        for log in spread(logs, LOGS_FOR_TRENDS):
            self._read(log)

    def _read_enough(self, logs: list[Log], lines: int) -> None:
        for log in logs:
            lines -= self._read(log)
            if lines <= 0:
                return

    def _last_bundle(self, log: Log) -> str | None:
        self._read(log)
        return self._last_bundles.get(str(log))

    def _read(self, log: Log) -> int:
        name = str(log)
        if name not in self._counts:
            before = self.lines
            batch: list[Line] = []
            for line in self._parse(log):
                batch.append(line)
                if len(batch) == LINES_AT_ONCE:
                    self._add(name, batch)
            self._add(name, batch)
            self._counts[name] = self.lines - before
        return self._counts[name]

    def _parse(self, log: Log) -> Iterator[Line]:
        faults = 0
        for number, text in enumerate(self._texts(log), 1):
            try:
                line = parse_line(text.removeprefix(BOM_UTF8))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                if text.strip() and (faults := faults + 1) == 1:
                    self.faults.append(f"{log}, line {number}: not a verdict ({error})")
                continue
            if line.format > FORMAT:
                raise FlawlineError(f"{log} has format {line.format}; upgrade flawline to read it")
            yield line
        self.skipped += faults

    def _texts(self, log: Log) -> Iterator[bytes]:
        try:
            yield from log.lines()
        except StorageError:
            raise
        except FlawlineError as error:  # one damaged upload must not blind the whole fleet
            self.skipped += 1
            self.faults.append(str(error))

    def _add(self, log: str, batch: list[Line]) -> None:
        by_station = defaultdict(list)
        for line in batch:
            by_station[line.station or UNNAMED].append(line)
        for station, lines in by_station.items():
            frames = to_frames(lines)
            since = commissioning(self._params, station)
            parts = self._parts[station]
            parts.append(frames[frames["time"] >= since] if since else frames)
            if sum(map(len, parts[1:])) > len(parts[0]) + LINES_AT_ONCE:
                self._settle(station)
        if batch:
            self._last_bundles[log] = batch[-1].bundle
        self.lines += len(batch)
        self._bar.update(len(batch))
        batch.clear()

    def _settle(self, station: str) -> Frames:
        frames = np.concatenate(self._parts[station])
        order = np.lexsort((frames["sequence"], frames["time"]))
        time, sequence = frames["time"][order], frames["sequence"][order]
        # A station's own log and its upload hold the same lines.
        repeats = (np.diff(time, prepend=np.nan) == 0) & (np.diff(sequence, prepend=0) == 0)
        frames = frames[order[~(repeats & (sequence > 0))]]
        kept = _drawn(frames, self._params.baseline_frames)
        kept[-self._params.window_frames :] = True
        for bundle in set(frames["bundle"]):
            kept[np.flatnonzero(frames["bundle"] == bundle)[: self._params.baseline_frames]] = True
        self._parts[station] = [frames[kept]]
        return self._parts[station][0]


def local_paths(places: Sequence[str]) -> list[Path]:
    return [Path(place).expanduser() for place in places if not is_url(place)]


def sample(frames: Frames, most: int) -> Frames:
    """Return up to `most` frames, drawn evenly from all that were read, in order."""
    return frames[_drawn(frames, most)]


def _drawn(frames: Frames, most: int) -> np.ndarray:
    # By a hash of the time, so that drawing from part of a history loses none of the whole's draw.
    lots = (frames["time"] * 1000).astype(np.int64) * np.int64(-0x61C8864680B583EB)
    drawn = np.zeros(len(frames), bool)
    drawn[np.argsort(lots, kind="stable")[:most]] = True
    return drawn


def commissioning(params: MonitorParams, station: str) -> float | None:
    times = params.commissioned
    time = times if isinstance(times, datetime | None) else times.get(station)
    return seconds(time) if time else None


def _series(logs: list[Log]) -> list[list[Log]]:
    """Group the logs whose names differ only in their time stamps."""
    series = defaultdict(list)
    for log in logs:
        stamped = _STAMPED.fullmatch(log.key)
        series[log.storage.url, stamped[1] if stamped else log.key].append(log)
    return list(series.values())


def _stamp(log: Log) -> str:
    return re.findall(TIME_STAMP, log.key)[-1]


def _peek(log: Log) -> Iterator[Line]:
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError, FlawlineError):
        yield from map(parse_line, log.lines())
