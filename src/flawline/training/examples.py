"""A split's images, scaled for the model once and kept in memory as far as they fit."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched, islice, tee
from pathlib import Path

import psutil

from flawline.core.boxes import Detections, Floats, Ints, rescale
from flawline.core.cores import usable_cores
from flawline.core.dataset import Split
from flawline.core.images import Frame, read_image
from flawline.core.progress import progress
from flawline.evaluation.coco import MIN_SCORE, Accuracy, CocoScores, to_predictions
from flawline.runtime.engine import Outputs
from flawline.runtime.letterbox import Letterbox, size_wh
from flawline.runtime.postprocess import decode

MEMORY_SHARE = 0.25
PIXELS_AT_ONCE = 2**20


@dataclass(frozen=True, slots=True)
class Example:
    """H×W×channels pixels, with true boxes in those pixels."""

    pixels: Frame
    xyxy: Floats
    classes: Ints


class Examples:
    def __init__(self, dataset: Path, split: Split, letterbox: Letterbox, sharers: int = 1) -> None:
        self.split, self.letterbox = split, letterbox
        self.labelled = split.labelled()
        self._dataset = dataset
        pixels: float = letterbox.width * letterbox.height
        if letterbox.tiling:
            pixels = max(i.width * i.height for i in split.images) * letterbox.tiling.zoom**2
        image_bytes = pixels * letterbox.channels * sharers
        fit = min(len(self), int(psutil.virtual_memory().available * MEMORY_SHARE / image_bytes))
        with ThreadPoolExecutor(usable_cores()) as pool:
            loading = pool.map(self._load, range(fit))
            self._cached = list(progress(loading, "loading", total=fit, unit="image"))

    def __len__(self) -> int:
        return len(self.labelled)

    def __getitem__(self, index: int) -> Example:
        return self._cached[index] if index < len(self._cached) else self._load(index)

    def frames(self) -> Iterator[Frame]:
        return (self[index].pixels for index in range(len(self)))

    def _load(self, index: int) -> Example:
        item = self.labelled[index]
        frame = read_image(self._dataset / item.image.file_name)
        scaled = self.letterbox.scale(frame)
        return Example(scaled, rescale(item.xyxy, size_wh(frame), size_wh(scaled)), item.classes)

    def detections(self, model: Callable[[list[Frame]], Iterable[Outputs]]) -> list[Detections]:
        """Decode each image as a station would, keeping all that counts towards mAP."""
        letterbox = self.letterbox
        ahead, frames = tee(self.frames())
        views = (view for frame in ahead for view in letterbox.views(frame))
        at_once = max(1, PIXELS_AT_ONCE // (letterbox.width * letterbox.height))
        outputs = (
            out for some in batched(views, at_once, strict=False) for out in model(list(some))
        )
        found = []
        for image, scaled in zip(self.split.images, frames, strict=True):
            own = list(islice(outputs, len(letterbox.windows(scaled))))
            found.append(decode(own, letterbox, scaled, (image.width, image.height), MIN_SCORE))
        return found

    def accuracy(self, detections: list[Detections]) -> Accuracy:
        pairs = zip(self.split.images, detections, strict=True)
        rows = [row for image, found in pairs for row in to_predictions(image.id, found)]
        return CocoScores(self.split, rows).accuracy()
