"""Names each example's part, and the group that must stay on one side of a split."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from flawline.core.errors import FlawlineError
from flawline.core.images import read_image
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind
from flawline.data.likeness import same_picture, same_surface
from flawline.data.neighbours import nearest
from flawline.data.threads import map_on_threads

_CANDIDATES = 4
_STRANGER_RANK = 30
"""An image's neighbour of this rank shows how alike different parts are."""
_CANDIDATE_DISTANCE = 0.9
_COPY_DISTANCE = 0.25
"""Both as fractions of the distance to that stranger."""


def name_parts(examples: Sequence[Example], dataset: Path) -> None:
    """Give frames of one part the hash of the first of them, which later data seldom changes."""
    parts = DisjointSet(range(len(examples)))
    _join_equal(parts, (example.picture.hash for example in examples))
    if len(examples) > 1:
        _join_near_duplicates(parts, examples, dataset)
    for members in parts.subsets():
        name = examples[min(members)].picture.hash
        for index in members:
            examples[index].part = name


def name_groups(examples: Sequence[Example], group_by: str | None, findings: Findings) -> None:
    """Join the examples that share a part or a match of `group_by`, and name them after it."""
    batches = _batches(examples, group_by, findings) if group_by else [None] * len(examples)
    groups = DisjointSet(range(len(examples)))
    _join_equal(groups, (example.part for example in examples))
    _join_equal(groups, batches)
    for members in groups.subsets():
        own_batches = filter(None, (batches[index] for index in members))
        name = min(own_batches, default=examples[min(members)].part)
        for index in members:
            examples[index].group = name


def _join_near_duplicates(parts: DisjointSet, examples: Sequence[Example], dataset: Path) -> None:
    prints = [example.picture.fingerprint for example in examples]
    looks = np.frombuffer(b"".join(p.look for p in prints), np.uint8).reshape(len(prints), -1)
    neighbours, distances = nearest(looks, _STRANGER_RANK)

    def same_part(candidate: tuple[int, int, float]) -> bool:
        one, other, distance = candidate
        shift = prints[one].shift_from(prints[other])
        # Grain that a stranger shares too belongs to the fixture, not to the part.
        if shift and prints[one].shift_from(prints[neighbours[one, -1]]):
            shift = None
        if not shift and distance > _COPY_DISTANCE:
            return False
        a, b = (read_image(dataset / examples[index].picture.file_name) for index in (one, other))
        return bool(shift and same_surface(a, b, shift)) or same_picture(a, b)

    tried = set()
    for rank in range(min(_CANDIDATES, neighbours.shape[1])):
        relative = distances[:, rank] / (distances[:, -1] + 1)
        candidates = []
        for one in np.flatnonzero(relative <= _CANDIDATE_DISTANCE).tolist():
            other = int(neighbours[one, rank])
            if (other, one) not in tried and not parts.connected(one, other):
                tried.add((one, other))
                candidates.append((one, other, relative[one]))
        verdicts = map_on_threads(same_part, candidates, "near-duplicates")
        for (one, other, _), same in zip(candidates, verdicts, strict=True):
            if same:
                parts.merge(one, other)


def _batches(examples: Sequence[Example], pattern: str, findings: Findings) -> list[str | None]:
    matches = (re.search(pattern, example.shown) for example in examples)
    batches = [("/".join(m.groups("")) or m[0] or None) if m else None for m in matches]
    if not any(batches):
        raise FlawlineError(
            f"data.group_by: {pattern} matches no image's path, such as {examples[0].shown}"
        )
    for example, batch in zip(examples, batches, strict=True):
        if batch is None:
            cause = "data.group_by does not match it, so it belongs to no batch"
            findings.note(Kind.SPLIT_WEAK, example.shown, cause)
    return batches


def _join_equal(sets: DisjointSet, keys: Iterable[Hashable | None]) -> None:
    first: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        if key is not None:
            sets.merge(first.setdefault(key, index), index)
