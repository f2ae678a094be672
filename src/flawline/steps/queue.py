"""Picks the frames most worth labelling, and writes them with the model's own boxes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from flawline.core.output import output_folder
from flawline.core.params import MonitorParams
from flawline.core.progress import progress
from flawline.core.records import short_hash
from flawline.fleet.uploads import time_stamp
from flawline.monitoring.history import History, local_paths
from flawline.monitoring.kept import Picture, Shelf
from flawline.monitoring.lines import Frames, Outcome, moment, seconds, to_frames
from flawline.monitoring.picking import rank
from flawline.monitoring.prelabels import IMAGES, Prelabelled, refuse_worked_on, write_prelabels
from flawline.runtime.letterbox import size_wh

CANDIDATES_FOR_EACH = 25
"""A station offers up to this many frames for each place in the queue."""


@dataclass(frozen=True)
class Queued:
    frames: int
    candidates: int

    def summary(self) -> str:
        if not self.frames:
            return "Nothing to queue: no frame that the current bundle judged has been kept."
        return f"Queued {self.frames:,} of {self.candidates:,} frames, model-labelled."


def queue(logs: Sequence[str], out: Path, params: MonitorParams) -> Queued:
    """Write nothing if there is no frame to label. Stations take turns, each with its best."""
    history, shelf = History(logs, params), Shelf(logs)
    rankings, classes, offered = [], set(), 0
    for station, frames in history.stations.items():
        # What an earlier bundle found hard may have been learned since.
        frames = frames[np.isin(frames["bundle"], frames["bundle"][-1:])]
        pictures = _candidates(shelf, station, frames, params)
        rankings.append(_ranked(pictures, frames[: min(params.baseline_frames, len(frames) // 2)]))
        classes |= {found.label for picture in pictures for found in picture.line.detections}
        classes |= set(frames["defect"]) - {""}
        offered += len(pictures)
    if not offered:
        return Queued(0, 0)
    refuse_worked_on(out)
    with output_folder(out, "queue", {"monitor": params}, local_paths(logs)) as folder:
        (folder / IMAGES).mkdir()
        turns = (picture for turn in zip_longest(*rankings) for picture in turn if picture)
        copied = islice(_copy(turns, folder / IMAGES), params.queue_size)
        queued = list(progress(copied, "Queueing", total=min(params.queue_size, offered)))
        write_prelabels(folder, queued, sorted(classes))
        refuse_worked_on(out)
    return Queued(len(queued), offered)


def _candidates(shelf: Shelf, station: str, frames: Frames, params: MonitorParams) -> list[Picture]:
    if not len(frames):
        return []
    recent = frames[frames["time"] >= frames["time"][-1] - params.queue_days * 24 * 3600]
    pictures = shelf.pictures(station, recent, CANDIDATES_FOR_EACH * params.queue_size)
    rows = to_frames([picture.line for picture in pictures])
    useful = (rows["bundle"] == frames["bundle"][-1]) & (rows["outcome"] != Outcome.UNJUDGED)
    return [pictures[index] for index in np.flatnonzero(useful)]


def _ranked(pictures: list[Picture], baseline: Frames) -> Iterator[Picture]:
    if pictures:
        rows = to_frames([picture.line for picture in pictures])
        yield from (pictures[index] for index in rank(rows, baseline))


def _copy(pictures: Iterator[Picture], folder: Path) -> Iterator[Prelabelled]:
    """Copy each different picture that can still be read."""
    seen = set()
    for picture in pictures:
        if (loaded := picture.load()) and (digest := short_hash(loaded[0])) not in seen:
            seen.add(digest)
            name = _name(picture, digest)
            (folder / name).write_bytes(loaded[0])
            yield Prelabelled(name, digest, size_wh(loaded[1]), picture.line)


def _name(picture: Picture, digest: str) -> str:
    """Return a name that leads back to the verdict, and that no other queue's frame has."""
    line = picture.line
    origin = re.sub(r"[^\w-]", "-", line.station or Path(line.source or "").stem)[:60]
    time = time_stamp(moment(seconds(line.time)))
    return f"{origin}_{time}_{line.sequence or digest[:8]}{picture.suffix}"
