"""Completes the user's split, or makes one: by group, stratified, and stable as data grows.

Each group draws a fixed number in [0, 1). Test takes the lowest draws and val the highest, so a
group's split depends on no other group. Only where chance leaves a class far from its share does
the cut move, and then as little as it can.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate

from flawline.core.dataset import SPLITS, SplitName
from flawline.core.params import DataParams
from flawline.data.draws import draw_numbers
from flawline.data.duplicates import grouped
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind

Shares = dict[SplitName, float]

_LEEWAY = 0.25
"""How far a class may stray from its share of a split, as a fraction of that share."""


@dataclass(slots=True)
class _Group:
    examples: list[Example]
    defects: set[str]
    draw: float

    def move_to(self, split: SplitName) -> None:
        for example in self.examples:
            example.split = split


def discard_unworkable_split(
    examples: Sequence[Example], defects: Collection[str], findings: Findings
) -> None:
    """Forget a given split that leaves nothing to learn from, or nothing to measure."""
    splits = {example.split for example in examples}
    with_defects = {e.split for e in examples if any(box.label in defects for box in e.boxes)}
    if splits == {None} or None in with_defects:
        return
    if barren := [s for s in SPLITS if s not in with_defects and s in splits | {"train"}]:
        findings.note(Kind.SPLIT_REMADE, ".", f"the given split has no defects in {barren[0]}")
        for example in examples:
            example.split = None


def complete_split(
    examples: Sequence[Example], defects: Collection[str], params: DataParams
) -> None:
    """Give every example a split. A split that the user did not give is carved from train."""
    shares: Shares = {"test": params.test_share, "val": params.val_share}
    given = {example.split for example in examples}
    unplaced, trained_on = [], []
    groups = grouped(examples, lambda example: example.group)
    draws = draw_numbers(groups)
    for members in groups:
        placed = {example.split for example in members}
        if placed == {None}:
            unplaced.append(_group(members, defects, draws))
            continue
        # New frames follow their group, to the side furthest from training.
        furthest = next(split for split in reversed(SPLITS) if split in placed)
        for example in members:
            example.split = example.split or furthest
        if in_train := [example for example in members if example.split == "train"]:
            trained_on.append(_group(in_train, defects, draws))
    _deal(unplaced, shares)
    _deal(trained_on, {split: share for split, share in shares.items() if split not in given})
    for split in shares:
        if split not in given:
            _fill_if_barren(split, unplaced + trained_on)


def _group(examples: list[Example], defects: Collection[str], draws: dict[str, float]) -> _Group:
    labels = {box.label for example in examples for box in example.boxes if box.label in defects}
    return _Group(examples, labels, draws[examples[0].group])


def _deal(groups: list[_Group], shares: Shares) -> None:
    commonness = Counter(label for group in groups for label in group.defects)
    strata = defaultdict(list)
    for group in sorted(groups, key=lambda group: (group.draw, group.examples[0].group)):
        rarest = min(group.defects, key=lambda label: (commonness[label], label), default=None)
        strata[rarest].append(group)
        group.move_to("train")
    for stratum in strata.values():
        size = sum(len(group.examples) for group in stratum)
        for split, share in shares.items():
            if split == "test":
                by_chance = sum(group.draw < share for group in stratum)
            else:
                stratum = stratum[::-1]
                by_chance = sum(group.draw >= 1 - share for group in stratum)
            count = _cut(stratum, by_chance, share * size)
            for group in stratum[:count]:
                group.move_to(split)
            stratum = stratum[count:]


def _cut(queue: list[_Group], by_chance: int, target: float) -> int:
    """Return how many groups to take from the front: at least one, but never the last."""
    sizes = [0, *accumulate(len(group.examples) for group in queue)]

    def cost(count: int) -> tuple[float, int]:
        return max(abs(sizes[count] - target), _LEEWAY * target, 1), abs(count - by_chance)

    return min(range(1, len(queue)), key=cost, default=0)


def _fill_if_barren(split: SplitName, groups: list[_Group]) -> None:
    """In a tiny dataset every class may be too small to share; then move one group regardless."""
    held = [group for group in groups if group.examples[0].split == split]
    spare = [group for group in groups if group.examples[0].split == "train"]
    spare.sort(key=lambda group: (len(group.examples), group.draw))
    defective = [group for group in spare if group.defects]
    if len(defective) > 1 and not any(group.defects for group in held):
        defective[0].move_to(split)
    elif not held and (good := [group for group in spare if not group.defects]):
        good[0].move_to(split)
