"""Drops copies of one file, and frames that would let training see a part that it is tested on."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from flawline.core.dataset import SPLITS
from flawline.data.examples import Example
from flawline.data.findings import Findings, Kind
from flawline.data.mending import agree


def grouped(examples: Iterable[Example], key: Callable[[Example], str]) -> list[list[Example]]:
    groups = defaultdict(list)
    for example in examples:
        groups[key(example)].append(example)
    return list(groups.values())


def drop_copies(examples: Sequence[Example], findings: Findings) -> list[Example]:
    """Keep one of each set of identical files, or one for each way in which defects were drawn."""
    dropped = set()
    for copies in grouped(examples, lambda example: example.picture.hash):
        copies.sort(key=lambda e: (bool(e.boxes), _side(e), e.has_label_file), reverse=True)
        kept = copies[:1]
        for copy in copies[1:]:
            twin = next((other for other in kept if agree(other.boxes, copy.boxes)), kept[0])
            if not agree(twin.boxes, copy.boxes):
                outcome = "both are kept" if copy.boxes else "dropped, as it has none"
                cause = f"the same file as {twin.shown}, with other boxes; {outcome}"
                findings.note(Kind.LABELS_DISAGREE, copy.shown, cause)
                if copy.boxes:
                    kept.append(copy)
                    continue
            elif copy.split and twin.split and copy.split != twin.split:
                _note_leak(copy, twin, "the same file as", findings)
            else:
                findings.note(Kind.DUPLICATE, copy.shown, f"the same file as {twin.shown}")
            dropped.add(copy)
    return [example for example in examples if example not in dropped]


def mend_leaks(examples: Sequence[Example], findings: Findings) -> list[Example]:
    """Where a given split cuts through a part, drop the frames on the training side."""
    dropped = set()
    for frames in grouped(examples, lambda example: example.part):
        held = max(frames, key=_side)
        for frame in frames:
            if frame.split == "train" and held.split != "train":
                _note_leak(frame, held, "the same part as", findings)
                dropped.add(frame)
            elif frame.split == "val" and held.split == "test":
                cause = f"in val, and the same part as {held.shown} in test; both are kept"
                findings.note(Kind.SPLIT_WEAK, frame.shown, cause)
    return [example for example in examples if example not in dropped]


def _side(example: Example) -> int:
    return SPLITS.index(example.split) if example.split else -1


def _note_leak(dropped: Example, kept: Example, relation: str, findings: Findings) -> None:
    cause = f"{relation} {kept.shown} in {kept.split}; dropped from {dropped.split}"
    findings.note(Kind.LEAK, dropped.shown, cause)
