"""A split's images, scaled for the model once and kept in memory as far as they fit."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import psutil

from flawline.core.boxes import Floats, Ints, rescale
from flawline.core.dataset import Split
from flawline.core.images import Frame, read_image
from flawline.core.progress import progress, usable_cores
from flawline.runtime.letterbox import Letterbox, size_wh

MEMORY_SHARE = 0.25


@dataclass(frozen=True, slots=True)
class Example:
    """H×W×channels pixels, with true boxes in those pixels."""

    pixels: Frame
    xyxy: Floats
    classes: Ints


class Examples:
    def __init__(self, dataset: Path, split: Split, letterbox: Letterbox) -> None:
        self.split, self.letterbox = split, letterbox
        self.labelled = split.labelled()
        self._dataset = dataset
        image_bytes = letterbox.width * letterbox.height * letterbox.channels
        fit = min(len(self), int(psutil.virtual_memory().available * MEMORY_SHARE / image_bytes))
        with ThreadPoolExecutor(usable_cores()) as pool:
            loading = pool.map(self._load, range(fit))
            self._cached = list(progress(loading, "loading", total=fit, unit="image"))

    def __len__(self) -> int:
        return len(self.labelled)

    def __getitem__(self, index: int) -> Example:
        return self._cached[index] if index < len(self._cached) else self._load(index)

    def _load(self, index: int) -> Example:
        item = self.labelled[index]
        frame = read_image(self._dataset / item.image.file_name)
        scaled = self.letterbox.scale(frame)
        return Example(scaled, rescale(item.xyxy, size_wh(frame), size_wh(scaled)), item.classes)
