"""An endless stream of training batches, each fixed by the seed and its step's number."""

import gc
import sys
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import NamedTuple, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from flawline.core.boxes import grow
from flawline.models.assignment import NO_BOX
from flawline.training.augment import Augmentation, splice
from flawline.training.examples import Example, Examples
from flawline.training.paste import paste_defect

RARE_SHARE = 0.1
"""A class in fewer than this share of the images is shown more often."""


class Batch(NamedTuple):
    """uint8 B×H×W×channels frames, and their true boxes as `Truth` has them."""

    frames: Tensor
    xyxy: Tensor
    classes: Tensor

    def to(self, device: torch.device) -> Self:
        return type(self)(*(tensor.to(device) for tensor in self))


class _Order(NamedTuple):
    images: list[int]
    seed: tuple[int, ...]
    may_join: bool


class Batches(Dataset[tuple[NDArray[np.generic], ...]]):
    def __init__(self, examples: Examples, size: int, augmentation: Augmentation) -> None:
        self._examples, self._size, self._augmentation = examples, size, augmentation
        self._letterbox, split = examples.letterbox, examples.split
        self._is_good = np.isin(split.classes, split.info.good_classes)
        self._repeats = repeat_factors(examples)
        self._repeats_so_far = self._repeats.cumsum()
        self._defects: dict[int, list[tuple[int, int]]] = {}
        for index, item in enumerate(examples.labelled):
            for box in np.flatnonzero(~self._is_good[item.classes]).tolist():
                self._defects.setdefault(item.classes[box], []).append((index, box))

    def stream(
        self,
        seed: int,
        progress: Callable[[], float],
        first_step: int = 0,
        workers: int = 0,
        share: tuple[int, int] = (0, 1),
    ) -> Iterator[Batch]:
        """Yield batches, made ahead by `workers` processes; of each, share i of n."""
        rank, ranks = share
        shuffled = _shuffled(self._repeats, np.random.default_rng(seed))
        images = islice(shuffled, first_step * self._size, None)
        orders = (
            _Order(
                list(islice(images, self._size))[rank::ranks],
                (seed, step, rank),
                progress() < self._augmentation.joined_until,
            )
            for step in count(first_step)
        )
        gc.collect()  # or a forked worker would try to free an earlier training's CUDA graph
        # Arrays travel through a pipe, where tensors would need a container's scarce /dev/shm.
        loader = DataLoader(
            self,
            None,
            sampler=orders,
            num_workers=workers,
            collate_fn=tuple,
            worker_init_fn=_alone,
            # Forked workers share the cached images; any others would each get a copy.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        )
        return (Batch(*map(torch.from_numpy, arrays)) for arrays in loader)

    def __getitem__(self, order: _Order) -> tuple[NDArray[np.generic], ...]:
        rng, how = np.random.default_rng(order.seed), self._augmentation
        canvas = self._letterbox.width, self._letterbox.height
        views = []
        for index in order.images:
            others = how.panes - 1 if order.may_join and rng.random() < how.joined else 0
            draws = rng.uniform(0, self._repeats_so_far[-1], others)
            picks = rng.permutation([index, *self._repeats_so_far.searchsorted(draws)]).tolist()
            views.append(self._view([self._source(pick, rng) for pick in picks], canvas, rng))
        most = max(1, *(len(view.classes) for view in views))
        xyxy = np.tile(np.array([0, 0, 1, 1], np.float32), (len(views), most, 1))
        classes = np.full((len(views), most), NO_BOX)
        for row, view in enumerate(views):
            xyxy[row, : len(view.xyxy)] = grow(view.xyxy, self._letterbox.box_margin)
            classes[row, : len(view.xyxy)] = view.classes
        return np.stack([view.pixels for view in views]), xyxy, classes

    def _source(self, index: int, rng: np.random.Generator) -> Example:
        example, share = self._examples[index], self._augmentation.copy_paste
        if not (share and self._is_good[example.classes].all() and rng.random() < share):
            return example
        kinds = list(self._defects.values())
        rarity = np.array([1 / len(kind) for kind in kinds])
        kind = kinds[rng.choice(len(kinds), p=rarity / rarity.sum())]
        donor, box = kind[rng.integers(len(kind))]
        return paste_defect(self._examples[donor], box, example, rng)

    def _view(
        self, sources: list[Example], view_wh: tuple[int, int], rng: np.random.Generator
    ) -> Example:
        """Show one source, or split the view's longer side between two halves of them."""
        if len(sources) == 1:
            tiling = self._letterbox.tiling
            return self._augmentation.vary(sources[0], view_wh, self._is_good, tiling, rng)
        width, height = view_wh
        axis = int(rng.integers(2) if width == height else width < height)
        least = self._augmentation.least_pane
        cut = max(1, int(view_wh[axis] * rng.uniform(least, 1 - least)))
        panes = (
            [(width, cut), (width, height - cut)]
            if axis
            else [(cut, height), (width - cut, height)]
        )
        half = len(sources) // 2
        first, second = (
            self._view(sources[:half], panes[0], rng),
            self._view(sources[half:], panes[1], rng),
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


def _alone(_worker: int) -> None:
    cv2.setNumThreads(0)
