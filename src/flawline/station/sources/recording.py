"""Recorded frames: a video as fast as it can be judged, or any frames at a camera's pace."""

from collections.abc import Iterator
from itertools import count, cycle
from pathlib import Path
from threading import Event
from time import monotonic, sleep

from flawline.core.errors import FlawlineError
from flawline.core.images import Frame, read_image
from flawline.core.paths import is_file
from flawline.runtime.sources import frames_of, list_media
from flawline.station.config import ReplayConfig, VideoConfig
from flawline.station.sources.base import Shot, Source

MOST_REPLAY_BYTES = 200_000_000


class Video(Source):
    def __init__(self, config: VideoConfig) -> None:
        if not is_file(config.path):
            raise FlawlineError(f"{config.path}: no such file")
        self._path = config.path

    def shots(self, stopping: Event) -> Iterator[Shot]:
        return (Shot(name, frame) for name, frame in frames_of(self._path))


class Replay(Source):
    """Plays frames from memory, round and round, to show whether a PC keeps up with a line."""

    live = True

    def __init__(self, config: ReplayConfig) -> None:
        self._config = config
        self._frames: list[tuple[str, Frame]] = []
        size = 0
        for name, found in (
            named for path in list_media([config.path]) for named in frames_of(path)
        ):
            frame = read_image(found) if isinstance(found, Path) else found
            self._frames.append((name, frame))
            if (size := size + frame.nbytes) > MOST_REPLAY_BYTES:
                break

    def shots(self, stopping: Event) -> Iterator[Shot]:
        fps, seconds = self._config.fps, self._config.seconds
        started = monotonic()
        numbers = range(round(fps * seconds)) if seconds else count()
        for number, (name, frame) in zip(numbers, cycle(self._frames), strict=False):
            # The frame's time is its place in the schedule, so a stall here counts as delay.
            taken = started + number / fps
            sleep(max(0, taken - monotonic()))
            yield Shot(name, frame, str(number), taken)
