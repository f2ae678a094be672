"""Names each example's part, and the group that must stay on one side of a split."""

import re
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

from flawline.core.errors import FlawlineError
from flawline.data.disjoint_sets import DisjointSets
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind
from flawline.data.near_duplicates import join_near_duplicates


def name_parts(examples: Sequence[Example], dataset: Path) -> None:
    """Give frames of one part the hash of the first of them."""
    parts = DisjointSets(len(examples))
    _join_equal(parts, (example.picture.hash for example in examples))
    if len(examples) > 1:
        join_near_duplicates(parts, [example.picture for example in examples], dataset)
    for members in parts.subsets():
        name = examples[members[0]].picture.hash
        for index in members:
            examples[index].part = name


def name_groups(examples: Sequence[Example], group_by: str | None, findings: Findings) -> None:
    """Join the examples that share a part or a match of `group_by`, and name them after it."""
    batches = _batches(examples, group_by, findings) if group_by else [None] * len(examples)
    groups = DisjointSets(len(examples))
    _join_equal(groups, (example.part for example in examples))
    _join_equal(groups, batches)
    for members in groups.subsets():
        own_batches = filter(None, (batches[index] for index in members))
        name = min(own_batches, default=examples[members[0]].part)
        for index in members:
            examples[index].group = name
        if {"train"} < {examples[index].split for index in members} - {None}:
            cause = f"the given split, which is kept, divides the batch {name}"
            findings.note(Kind.SPLIT_WEAK, ".", cause)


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


def _join_equal(sets: DisjointSets, keys: Iterable[Hashable | None]) -> None:
    first: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        if key is not None:
            sets.merge(first.setdefault(key, index), index)
