"""Finds each bit string's nearest others, without comparing all pairs of a large set."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from flawline.core.boxes import Ints

_LEAF = 2048
"""Sets up to this size are searched exactly."""
_TREES = 3


def nearest(codes: NDArray[np.uint8], count: int) -> tuple[Ints, Ints]:
    """Return, nearest first, the indices and Hamming distances of `count` others for each row.

    A large set is halved again and again at random, so that alike rows tend to stay together,
    and each row is compared with those in its own leaves.
    """
    total = len(codes)
    count = min(count, total - 1)
    rng = np.random.default_rng(0)
    none = np.iinfo(np.int64).max
    # A key is distance × total + index: one sort orders by both, and no two keys tie.
    best = np.full((total, count), none)
    for _ in range(1 if total <= _LEAF else _TREES):
        for leaf in _leaves(codes, np.arange(total), rng):
            others, distances = _nearest_of_all(codes[leaf], count)
            keys = np.sort(np.hstack([best[leaf], distances * total + leaf[others]]))
            keys[:, 1:][keys[:, 1:] == keys[:, :-1]] = none  # also found in an earlier tree
            best[leaf] = np.sort(keys)[:, :count]
    return best % total, best // total


def _nearest_of_all(codes: NDArray[np.uint8], count: int) -> tuple[Ints, Ints]:
    """Compare all pairs, with keys small enough for float32 to hold exactly."""
    size = len(codes)
    signs = np.unpackbits(codes, axis=1).astype(np.float32) * 2 - 1
    keys = signs @ signs.T
    keys *= -size / 2
    keys += np.arange(size, dtype=np.float32) + signs.shape[1] * size / 2
    np.fill_diagonal(keys, np.inf)
    keys.partition(count)
    distances, others = np.divmod(keys[:, :count].astype(np.int64), size)
    return others, distances


def _leaves(codes: NDArray[np.uint8], rows: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    if len(rows) <= _LEAF:
        yield rows
        return
    poles = codes[rng.choice(rows, 2, replace=False)]
    one, other = (np.bitwise_count(codes[rows] ^ pole).sum(1, dtype=np.int64) for pole in poles)
    for half in np.array_split(rows[np.argsort(one - other, kind="stable")], 2):
        yield from _leaves(codes, half, rng)
