"""Finds the frames that show one part, by testing each against the few that look most like it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawline.core.images import read_image
from flawline.data.disjoint_sets import DisjointSets
from flawline.data.likeness import same_picture, same_surface
from flawline.data.neighbours import nearest
from flawline.data.parallel import map_on_cores
from flawline.data.pictures import Picture

_FIRST_CANDIDATES = 2
_MOST_CANDIDATES = 5
"""The further ones are tried only for an image that has found a twin."""
_STRANGER_RANK = 30
"""An image's neighbour of this rank shows how alike different parts are."""
_CANDIDATE_DISTANCE = 0.9
_COPY_DISTANCE = 0.25
"""Both as fractions of the distance to that stranger."""


class _Candidate(NamedTuple):
    one: Picture
    other: Picture
    stranger: Picture
    distance: float


def join_near_duplicates(parts: DisjointSets, pictures: Sequence[Picture], dataset: Path) -> None:
    """Merge, in `parts`, the indices of the pictures that show the same part."""
    looks = np.array([np.frombuffer(picture.fingerprint.look, np.uint8) for picture in pictures])
    neighbours, distances = nearest(looks, _STRANGER_RANK)
    tried: set[tuple[int, int]] = set()
    for rank in range(min(_MOST_CANDIDATES, neighbours.shape[1])):
        relative = distances[:, rank] / (distances[:, -1] + 1)
        candidates = {}
        for one in np.flatnonzero(relative <= _CANDIDATE_DISTANCE).tolist():
            if rank >= _FIRST_CANDIDATES and parts.size_of(one) == 1:
                continue
            other, stranger = int(neighbours[one, rank]), int(neighbours[one, -1])
            if (other, one) not in tried and not parts.connected(one, other):
                tried.add((one, other))
                candidates[one, other] = _Candidate(
                    pictures[one], pictures[other], pictures[stranger], relative[one]
                )
        verdicts = map_on_cores(partial(_same_part, dataset), [*candidates.values()], "duplicates")
        for pair, same in zip(candidates, verdicts, strict=True):
            if same:
                parts.merge(*pair)


def _same_part(dataset: Path, candidate: _Candidate) -> bool:
    one, other, stranger, distance = candidate
    shift = one.fingerprint.shift_from(other.fingerprint)
    # Grain that a stranger shares too belongs to the fixture, not to the part.
    if shift and one.fingerprint.shift_from(stranger.fingerprint):
        shift = None
    may_be_copy = distance <= _COPY_DISTANCE
    if not shift and not may_be_copy:
        return False
    a, b = (read_image(dataset / picture.file_name, grey=True) for picture in (one, other))
    return bool(shift and same_surface(a, b, shift)) or (may_be_copy and same_picture(a, b))
