"""An endless, seeded stream of training batches, made ahead of time on threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from flawline.core.boxes import grow
from flawline.training.augment import splice, vary
from flawline.training.examples import Example, Examples
from flawline.training.paste import paste_defect

Batch = dict[str, Tensor]
"""Ultralytics' form, but for `img`, which is still uint8 B×H×W×channels."""

SPLICED_SHARE = 0.6
RARE_SHARE = 0.1
"""A class in fewer than this share of the images is shown more often."""


class Batches:
    def __init__(self, examples: Examples, size: int, copy_paste: float = 0) -> None:
        self._examples, self._size, self._copy_paste = examples, size, copy_paste
        self._letterbox, split = examples.letterbox, examples.split
        self._is_good = np.isin(split.classes, split.info.good_classes)
        self._defects: dict[int, list[tuple[int, int]]] = {}
        for index, item in enumerate(examples.labelled):
            for box in np.flatnonzero(~self._is_good[item.classes]).tolist():
                self._defects.setdefault(item.classes[box], []).append((index, box))

    def stream(self, seed: int, threads: int, may_splice: Callable[[], bool]) -> Iterator[Batch]:
        rng = np.random.default_rng(seed)
        order = _shuffled(repeat_factors(self._examples), rng)
        ahead: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            while True:
                counts = 1 + (rng.random(self._size) < SPLICED_SHARE * may_splice())
                picks = [[next(order) for _ in range(count)] for count in counts]
                ahead.append(pool.submit(self._batch, picks, rng.spawn(1)[0]))
                if len(ahead) > threads:
                    yield ahead.popleft().result()

    def _batch(self, picks: list[list[int]], rng: np.random.Generator) -> Batch:
        letterbox = self._letterbox
        views = [self._view([self._source(index, rng) for index in pick], rng) for pick in picks]
        xyxy = grow(np.concatenate([view.xyxy for view in views]), letterbox.box_margin)
        corners = xyxy.reshape(-1, 2, 2) / (letterbox.width, letterbox.height)
        owners = np.repeat(np.arange(len(views)), [len(view.classes) for view in views])
        centres_and_sizes = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
        return {
            "img": torch.from_numpy(np.stack([view.pixels for view in views])),
            "batch_idx": torch.from_numpy(owners).float(),
            "cls": torch.from_numpy(np.concatenate([view.classes for view in views])).float(),
            "bboxes": torch.from_numpy(centres_and_sizes).float(),
        }

    def _source(self, index: int, rng: np.random.Generator) -> Example:
        example = self._examples[index]
        is_good_part = self._is_good[example.classes].all()
        if not (self._copy_paste and is_good_part and rng.random() < self._copy_paste):
            return example
        kinds = list(self._defects.values())
        rarity = np.array([1 / len(kind) for kind in kinds])
        kind = kinds[rng.choice(len(kinds), p=rarity / rarity.sum())]
        donor, box = kind[rng.integers(len(kind))]
        return paste_defect(self._examples[donor], box, example, rng)

    def _view(self, sources: list[Example], rng: np.random.Generator) -> Example:
        canvas = np.array([self._letterbox.width, self._letterbox.height])
        tiling = self._letterbox.tiling
        if len(sources) == 1:
            return vary(sources[0], tuple(canvas.tolist()), self._is_good, tiling, rng)
        axis = int(rng.integers(2) if canvas[0] == canvas[1] else canvas.argmax())
        panes = np.array([canvas, canvas])
        panes[0, axis] = canvas[axis] * rng.uniform(0.35, 0.65)
        panes[1, axis] -= panes[0, axis]
        first, second = (
            vary(source, tuple(pane), self._is_good, tiling, rng)
            for source, pane in zip(sources, panes.tolist(), strict=True)
        )
        return splice(first, second, axis)


def repeat_factors(examples: Examples) -> NDArray[np.float64]:
    """Return how often each image is shown in a pass: more, the rarer its rarest class."""
    shows = np.zeros((len(examples), len(examples.split.classes)), bool)
    for row, item in zip(shows, examples.labelled, strict=True):
        row[item.classes] = True
    per_class = np.sqrt(RARE_SHARE * len(shows) / np.maximum(shows.sum(axis=0), 1))
    return (shows * per_class).max(axis=1, initial=1)


def _shuffled(repeats: NDArray[np.float64], rng: np.random.Generator) -> Iterator[int]:
    while True:
        times = (repeats + rng.random(len(repeats))).astype(int)
        yield from rng.permutation(np.repeat(np.arange(len(repeats)), times)).tolist()
