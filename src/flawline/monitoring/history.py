"""Reads from the logs as much of each station's history as monitoring needs, in bounded memory."""

import re
from bisect import bisect_left
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import compress
from pathlib import Path

import numpy as np

from flawline.core.errors import FlawlineError
from flawline.core.params import MonitorParams
from flawline.core.progress import progress
from flawline.core.sampling import spread
from flawline.fleet.storage import StorageError, is_url
from flawline.fleet.uploads import TIME_STAMP, Log, find_logs, time_stamp
from flawline.monitoring.lines import (
    UNREADABLE,
    Frames,
    Heading,
    Line,
    moment,
    parse_heading,
    parse_line,
    seconds,
    to_frames,
)
from flawline.runtime.verdict import FORMAT

UNNAMED = ""
"""The station of the lines that `flawline inspect` writes."""
LINES_AT_ONCE = 125_000
MOST_FAULTS = 10
LOGS_FOR_TRENDS = 30
_STAMPED = re.compile(rf"(.*?)(?:\d{{8}}/)?({TIME_STAMP})[^/]*")


class History:
    """Each station's frames in order of time, each once, from its commissioning on.

    Of a long history it holds the start, each bundle's start, the end, and a sample of the whole.
    """

    def __init__(self, places: Sequence[str], params: MonitorParams) -> None:
        self.lines = self.skipped = 0
        self.stations: dict[str, Frames] = {}
        self.faults: list[str] = []
        self._params = params
        self._waiting: dict[str, list[tuple[Heading, bytes]]] = defaultdict(list)
        self._last_bundles: dict[str, str | None] = {}
        self._counts: dict[str, int] = {}
        with progress(None, "Reading logs", unit=" lines", unit_scale=True) as self._bar:
            for series in _series([log for place in places for log in find_logs(place)]):
                self._read_series(series)
            self._take_in()
        # One torn line may be all that a new log has.
        if self.skipped > 1 and not self.lines:
            raise FlawlineError(
                f"{self.faults[0]}; expected what `flawline inspect --json` writes, in UTF-8"
            )
        self.stations = dict(sorted(self.stations.items()))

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
            before, heading = self.lines, None
            for heading, text in self._skim(log):
                self._waiting[heading.station or UNNAMED].append((heading, text))
                self.lines += 1
                if not self.lines % LINES_AT_ONCE:
                    self._take_in()
            self._last_bundles[name] = heading.bundle if heading else None
            self._counts[name] = self.lines - before
        return self._counts[name]

    def _skim(self, log: Log) -> Iterator[tuple[Heading, bytes]]:
        skipped = self.skipped
        try:
            for number, raw in enumerate(log.lines(), 1):
                try:
                    heading = parse_heading(text := raw.removeprefix(BOM_UTF8))
                except UNREADABLE as error:
                    if text.strip():
                        fault = f"{log}, line {number}: not a verdict ({error})"
                        self._skip(fault, is_first=self.skipped == skipped)
                    continue
                if heading.format > FORMAT:
                    raise _NewerError(f"{log} has format {heading.format}; upgrade flawline")
                yield heading, text
        except StorageError, _NewerError:
            raise
        except FlawlineError as error:  # one damaged upload must not blind the whole fleet
            self._skip(str(error))

    def _skip(self, fault: str, is_first: bool = True) -> None:
        self.skipped += 1
        if is_first and len(self.faults) < MOST_FAULTS and fault not in self.faults:
            self.faults.append(fault)

    def _take_in(self) -> None:
        """Drop what is no longer needed, and read the rest of each waiting line that is."""
        while self._waiting:
            station, waiting = self._waiting.popitem()
            held = self.stations.get(station, to_frames([]))
            headings = [heading for heading, _ in waiting]
            needed = _needed(
                np.concatenate([held["time"], [seconds(new.time) for new in headings]]),
                np.concatenate([held["sequence"], [new.sequence for new in headings]]),
                np.array([*held["bundle"], *(new.bundle for new in headings)], object),
                commissioning(self._params, station),
                self._params,
            )
            texts = (text for _, text in compress(waiting, needed[len(held) :].tolist()))
            frames = np.concatenate([held[needed[: len(held)]], to_frames(self._parse(texts))])
            self.stations[station] = frames[np.lexsort((frames["sequence"], frames["time"]))]
        self._bar.update(self.lines - self._bar.n)

    def _parse(self, texts: Iterator[bytes]) -> list[Line]:
        lines = []
        for text in texts:
            try:
                lines.append(parse_line(text))
            except UNREADABLE as error:
                self._skip(f"a verdict is damaged ({error})")
        return lines


class _NewerError(FlawlineError):
    pass


def _needed(
    time: np.ndarray,
    sequence: np.ndarray,
    bundle: np.ndarray,
    since: float | None,
    params: MonitorParams,
) -> np.ndarray:
    order = np.lexsort((sequence, time))
    # A station's own log and its upload hold the same lines.
    repeats = (np.diff(time[order], prepend=np.nan) == 0) & (sequence[order] > 0)
    order = order[~(repeats & (np.diff(sequence[order], prepend=0) == 0))]
    order = order[time[order] >= since] if since else order
    needed = np.zeros(len(time), bool)
    needed[order[_drawn(time[order], params.baseline_frames)]] = True
    needed[order[-params.window_frames :]] = True
    for name in set(bundle):
        needed[order[bundle[order] == name][: params.baseline_frames]] = True
    return needed


def local_paths(places: Sequence[str]) -> list[Path]:
    return [Path(place).expanduser() for place in places if not is_url(place)]


def sample(frames: Frames, most: int) -> Frames:
    """Return up to `most` frames, drawn evenly from all that were read, in order."""
    return frames[_drawn(frames["time"], most)]


def _drawn(time: np.ndarray, most: int) -> np.ndarray:
    # By a hash of the time, so that drawing from part of a history loses none of the whole's draw.
    lots = (time * 1000).astype(np.int64) * np.int64(-0x61C8864680B583EB)
    return np.sort(np.argsort(lots, kind="stable")[:most])


def commissioning(params: MonitorParams, station: str) -> float | None:
    times = params.commissioned
    time = times if isinstance(times, datetime | None) else times.get(station)
    return seconds(time) if time else None


def _series(logs: list[Log]) -> list[list[Log]]:
    """Group the logs whose names differ only in their time stamps."""
    series = defaultdict(list)
    for log in {str(log): log for log in logs}.values():
        stamped = _STAMPED.fullmatch(log.key)
        series[log.storage.url, stamped[1] if stamped else log.key].append(log)
    return list(series.values())


def _stamp(log: Log) -> str:
    return re.findall(TIME_STAMP, log.key)[-1]


def _peek(log: Log) -> Iterator[Heading]:
    with suppress(*UNREADABLE, FlawlineError):
        yield from map(parse_heading, log.lines())
