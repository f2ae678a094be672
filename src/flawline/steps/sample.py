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
from flawline.data.tablets import CLASSES, HEIGHT, WIDTH, TabletLine

# Frames are dealt to the days in this order, so that the first three reach all three splits.
_DAYS = (1, 7, 9, 2, 8, 10, 3, 4, 5, 6)
_FIRST_DEFECTS: tuple[DefectKind | None, ...] = (None, "crack", None, "contamination")
_SECOND_DEFECT_SHARE = 0.18
_JPEG_QUALITY = 90
_MOST_THREADS = 8


def sample(out: Path, *, images: int = 1200, seed: int = 0) -> None:
    """Write `images` labelled frames from ten production days, split 6/2/2 by day.

    Half show a good tablet. From 3 images on no split is empty, and from 16 on each has every
    class. A frame depends only on the seed and its index, so a larger sample extends a smaller.
    """
    if images < 1:
        raise FlawlineError(f"--images must be 1 or more, not {images}")
    if seed < 0:
        raise FlawlineError(f"--seed must be 0 or more, not {seed}")
    with output_folder(out, "sample") as folder:
        for split in SPLITS:
            (folder / "images" / split).mkdir(parents=True)
            (folder / "labels" / split).mkdir(parents=True)
        folders = "".join(f"{split}: images/{split}\n" for split in SPLITS)
        names = "".join(f"  {number}: {name}\n" for number, name in enumerate(CLASSES))
        (folder / "data.yaml").write_text(f"{folders}names:\n{names}", encoding="utf-8")
        write_frame = partial(_write_frame, folder, TabletLine(seed), seed)
        pool = ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS))
        try:
            written = pool.map(write_frame, range(images))
            for _ in progress(written, "Generating tablets", total=images, unit="frame"):
                pass
        finally:
            # Ctrl-C should not wait for the frames still queued.
            pool.shutdown(cancel_futures=True)


def _write_frame(folder: Path, line: TabletLine, seed: int, index: int) -> None:
    lap, turn = divmod(index, len(_DAYS))
    day = _DAYS[turn]
    # Taking turns, not drawing lots, gives every day the same mix of classes.
    first = _FIRST_DEFECTS[(day + lap) % len(_FIRST_DEFECTS)]
    shot = line.shoot(index, day, _defects(first, seed, index))
    split, name = _split_of(day), f"day-{day:02}_{index:05}"
    picture = folder / "images" / split / f"{name}.jpg"
    write_image(picture, shot.frame, cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY)
    rows = "".join(_yolo_row(label, xyxy) for label, xyxy in shot.labels)
    (folder / "labels" / split / f"{name}.txt").write_text(rows, encoding="utf-8")


def _defects(first: DefectKind | None, seed: int, index: int) -> list[DefectKind]:
    if first is None:
        return []
    rng = np.random.default_rng([seed, index])
    if rng.random() >= _SECOND_DEFECT_SHARE:
        return [first]
    return [first, "crack" if rng.random() < 0.5 else "contamination"]


def _split_of(day: int) -> SplitName:
    return "train" if day <= 6 else "val" if day <= 8 else "test"


def _yolo_row(label: str, xyxy: Corners) -> str:
    x1, y1, x2, y2 = xyxy
    box = ((x1 + x2) / 2 / WIDTH, (y1 + y2) / 2 / HEIGHT, (x2 - x1) / WIDTH, (y2 - y1) / HEIGHT)
    return f"{CLASSES.index(label)} {' '.join(f'{value:.6f}' for value in box)}\n"
