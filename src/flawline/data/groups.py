"""Names each example's part, and the group that must stay on one side of a split."""

import re
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from flawline.core.errors import FlawlineError
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind

Link = tuple[int, int]


def name_parts(examples: Sequence[Example]) -> None:
    """Give frames of one part the hash of the first of them, which later data seldom changes."""
    links = _sharing(example.picture.hash for example in examples)
    for example, first in zip(examples, _first_linked(len(examples), links), strict=True):
        example.part = examples[first].picture.hash


def name_groups(examples: Sequence[Example], group_by: str | None, findings: Findings) -> None:
    """Join the examples that share a part or a match of `group_by`, and name them after it."""
    batches = _batches(examples, group_by, findings) if group_by else [None] * len(examples)
    links = [*_sharing(example.part for example in examples), *_sharing(batches)]
    firsts = _first_linked(len(examples), links)
    names: dict[int, str] = {}
    for first, batch in zip(firsts, batches, strict=True):
        if batch is not None:
            names.setdefault(first, batch)
    for example, first in zip(examples, firsts, strict=True):
        example.group = names.get(first, example.part)


def _batches(examples: Sequence[Example], pattern: str, findings: Findings) -> list[str | None]:
    matches = [re.search(pattern, example.shown) for example in examples]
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


def _sharing(keys: Iterable[Hashable | None]) -> list[Link]:
    first: dict[Hashable, int] = {}
    return [(first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None]


def _first_linked(count: int, links: Sequence[Link]) -> list[int]:
    """Return for each index the lowest one that a chain of links leads to."""
    ends = np.array(links, np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links)), tuple(ends)), shape=(count, count))
    _, components = connected_components(graph, directed=False)
    return np.unique(components, return_index=True)[1][components].tolist()
