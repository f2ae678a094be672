"""Writes a generated tablet line in YOLO form, so that the flow can run with no data at hand."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from flawline.core.cores import usable_cores
from flawline.core.dataset import SPLITS, SplitName
from flawline.core.errors import FlawlineError
from flawline.core.images import write_image
from flawline.core.output import output_folder
from flawline.core.progress import progress
from flawline.data.tablet_defects import Corners, DefectKind
from flawline.data.tablet_drift import NEW_CLASSES, Production, SampleDrift
from flawline.data.tablets import CLASSES, HEIGHT, WIDTH, Shot, TabletLine

# Frames are dealt to the days in this order, so that the first three reach all three splits.
_DAYS = (1, 7, 9, 2, 8, 10, 3, 4, 5, 6)
_FIRST_DEFECTS: tuple[DefectKind | None, ...] = (None, "crack", None, "contamination")
_SECOND_DEFECT_SHARE = 0.18
_JPEG_QUALITY = 90
_MOST_THREADS = 8


def sample(
    out: Path,
    *,
    images: int = 1200,
    seed: int = 0,
    start: int = 0,
    drift: SampleDrift | None = None,
) -> None:
    """Write `images` labelled frames from ten production days, split 6/2/2 by day.

    Half show a good tablet. From 3 images on no split is empty, and from 16 on each has every
    class. A frame depends only on the seed and its index, so a larger sample extends a smaller.

    With `drift`, they are other parts, as the line makes them after that change: mostly good ones,
    in one folder, named in the order of their making.
    """
    for option, value, least in (("images", images, 1), ("seed", seed, 0), ("start", start, 0)):
        if value < least:
            raise FlawlineError(f"--{option} must be {least} or more, not {value}")
    classes = [*CLASSES, *NEW_CLASSES.get(drift, ())]
    shoot = (
        partial(_shoot_production, Production(seed, drift))
        if drift
        else partial(_shoot_sample, TabletLine(seed), seed)
    )
    splits = () if drift else SPLITS
    with output_folder(out, "sample") as folder:
        for split in splits or [""]:
            (folder / "images" / split).mkdir(parents=True)
            (folder / "labels" / split).mkdir(parents=True)
        folders = "".join(f"{split}: images/{split}\n" for split in splits)
        names = "".join(f"  {number}: {name}\n" for number, name in enumerate(classes))
        (folder / "data.yaml").write_text(f"{folders}names:\n{names}", encoding="utf-8")
        pool = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
        try:
            indices = range(start, start + images)
            written = pool.map(lambda index: _write(folder, classes, *shoot(index)), indices)
            for _ in progress(written, "Generating tablets", total=images, unit="frame"):
                pass
        finally:
            # Ctrl-C should not wait for the frames still queued.
            pool.shutdown(cancel_futures=True)


def _shoot_sample(line: TabletLine, seed: int, index: int) -> tuple[str, Shot]:
    lap, turn = divmod(index, len(_DAYS))
    day = _DAYS[turn]
    # Taking turns, not drawing lots, gives every day the same mix of classes.
    first = _FIRST_DEFECTS[(day + lap) % len(_FIRST_DEFECTS)]
    shot = line.shoot(index, day, _defects(first, seed, index))
    return f"{_split_of(day)}/day-{day:02}_{index:05}", shot


def _shoot_production(line: Production, index: int) -> tuple[str, Shot]:
    return f"part-{index:07}", line.shoot(index, _DAYS[index % len(_DAYS)])


def _write(folder: Path, classes: list[str], name: str, shot: Shot) -> None:
    picture = folder / "images" / f"{name}.jpg"
    write_image(picture, shot.frame, cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY)
    rows = "".join(_yolo_row(classes.index(label), xyxy) for label, xyxy in shot.labels)
    (folder / "labels" / f"{name}.txt").write_text(rows, encoding="utf-8")


def _defects(first: DefectKind | None, seed: int, index: int) -> list[DefectKind]:
    if first is None:
        return []
    rng = np.random.default_rng([seed, index])
    if rng.random() >= _SECOND_DEFECT_SHARE:
        return [first]
    return [first, "crack" if rng.random() < 0.5 else "contamination"]


def _split_of(day: int) -> SplitName:
    return "train" if day <= 6 else "val" if day <= 8 else "test"


def _yolo_row(number: int, xyxy: Corners) -> str:
    x1, y1, x2, y2 = xyxy
    box = ((x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT)
    return f"{number} {' '.join(f'{value:.6f}' for value in box)}\n"
