"""An endless, seeded stream of training batches, made ahead of time on threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from flawline.training.augment import splice, vary
from flawline.training.examples import Example, Examples

Batch = dict[str, Tensor]
"""Ultralytics' form, but for `img`, which is still uint8 B×H×W×channels."""

SPLICED_SHARE = 0.6
RARE_SHARE = 0.1
"""A class in fewer than this share of the images is shown more often."""


def batches(
    examples: Examples, size: int, seed: int, threads: int, may_splice: Callable[[], bool]
) -> Iterator[Batch]:
    rng = np.random.default_rng(seed)
    order = _shuffled(repeat_factors(examples), rng)
    split = examples.split
    is_good = np.isin(split.classes, split.info.good_classes)
    ahead: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        while True:
            counts = 1 + (rng.random(size) < SPLICED_SHARE * may_splice())
            picks = [[next(order) for _ in range(count)] for count in counts]
            ahead.append(pool.submit(_batch, examples, picks, is_good, rng.spawn(1)[0]))
            if len(ahead) > threads:
                yield ahead.popleft().result()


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


def _batch(
    examples: Examples, picks: list[list[int]], is_good: NDArray[np.bool_], rng: np.random.Generator
) -> Batch:
    canvas = np.array([examples.letterbox.width, examples.letterbox.height])
    views = [_view([examples[index] for index in pick], canvas, is_good, rng) for pick in picks]
    corners = np.concatenate([view.xyxy for view in views]).reshape(-1, 2, 2) / canvas
    owners = np.repeat(np.arange(len(views)), [len(view.classes) for view in views])
    centres_and_sizes = np.hstack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]])
    return {
        "img": torch.from_numpy(np.stack([view.pixels for view in views])),
        "batch_idx": torch.from_numpy(owners).float(),
        "cls": torch.from_numpy(np.concatenate([view.classes for view in views])).float(),
        "bboxes": torch.from_numpy(centres_and_sizes).float(),
    }


def _view(
    sources: list[Example],
    canvas: NDArray[np.int64],
    is_good: NDArray[np.bool_],
    rng: np.random.Generator,
) -> Example:
    if len(sources) == 1:
        return vary(sources[0], tuple(canvas.tolist()), is_good, rng)
    axis = int(rng.integers(2) if canvas[0] == canvas[1] else canvas.argmax())
    panes = np.array([canvas, canvas])
    panes[0, axis] = canvas[axis] * rng.uniform(0.35, 0.65)
    panes[1, axis] -= panes[0, axis]
    first, second = (
        vary(source, tuple(pane), is_good, rng)
        for source, pane in zip(sources, panes.tolist(), strict=True)
    )
    return splice(first, second, axis)
