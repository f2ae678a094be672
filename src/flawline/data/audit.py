"""What a dataset holds and what was done to it: `audit.json` and its report."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from flawline.core.dataset import SPLITS, DatasetInfo, Split, SplitName
from flawline.core.images import read_image
from flawline.core.params import TrainParams
from flawline.core.records import Record
from flawline.data.examples import Example
from flawline.data.findings import Finding, Findings, Kind
from flawline.data.input_size import choose_input
from flawline.reports.page import write_report
from flawline.runtime.letterbox import Letterbox

SMALL_PX = 4
"""A box thinner than this at the model's input is hard to find."""
_SAMPLES = 24


class SplitCounts(BaseModel):
    given: bool
    """False if `prepare` made this split."""
    images: int
    parts: int
    good_parts: int
    groups: int
    boxes: dict[str, int]
    model_labelled_boxes: int = 0
    """Those that a model drew, and no person changed."""


class BoxSizes(BaseModel):
    """The shorter sides of one class's boxes."""

    smallest_px: float
    median_px: float
    smallest_at_input_px: float
    median_at_input_px: float
    small_at_input: float
    """The share under `SMALL_PX`."""


class Audit(Record):
    format: Literal[2] = 2
    info: DatasetInfo
    classes: list[str]
    splits: dict[SplitName, SplitCounts]
    input: Letterbox
    """The model's input, as `train.imgsz: auto` chooses it."""
    box_sizes: dict[str, BoxSizes]
    findings: list[Finding]

    def findings_by_kind(self) -> dict[Kind, list[Finding]]:
        by_kind = {kind: [f for f in self.findings if f.kind is kind] for kind in Kind}
        return {kind: findings for kind, findings in by_kind.items() if findings}

    def summary(self) -> str:
        """Return two or three lines for the terminal."""
        counts = self.splits.values()
        images, parts = sum(c.images for c in counts), sum(c.parts for c in counts)
        boxes = sum(sum(c.boxes.values()) for c in counts)
        names = ", ".join(self.classes[:8]) + (", …" if len(self.classes) > 8 else "")
        lines = [
            f"{images:,} images of {parts:,} parts, {boxes:,} boxes: {names}",
            ", ".join(
                f"{name} {split.images:,} ({'given' if split.given else 'made'})"
                for name, split in self.splits.items()
            ),
        ]
        if by_kind := self.findings_by_kind():
            tally = "; ".join(f"{kind}: {len(found):,}" for kind, found in by_kind.items())
            lines.append(f"to look at in the report: {tally}")
        return "\n".join(lines)


def make_audit(
    examples: Sequence[Example],
    train: Split,
    given: Collection[SplitName | None],
    findings: Findings,
) -> Audit:
    classes, info = train.classes, train.info
    model_input = choose_input(train, TrainParams())
    defects = set(classes) - set(info.good_classes)
    splits = {
        name: _count([e for e in examples if e.split == name], classes, defects, name in given)
        for name in SPLITS
    }
    _note_gaps(splits, findings)
    for example in examples:
        if not example.has_label_file:
            findings.note(Kind.NO_LABEL, example.shown, "taken as a good part; is it unlabelled?")
        if example.model_boxes:
            cause = f"in {example.split}; boxes left as a model drew them: {example.model_boxes}"
            findings.note(Kind.MODEL_LABELLED, example.shown, cause)
        peak = example.picture.deep_peak
        if info.white_level and peak is not None and peak * 16 <= info.white_level:
            cause = f"its brightest value is {peak:,}, where white is {info.white_level:,}"
            findings.note(Kind.DARK, example.shown, cause)
    return Audit(
        info=info,
        classes=classes,
        splits=splits,
        input=model_input,
        box_sizes=_box_sizes(examples, classes, model_input),
        findings=sorted(dict.fromkeys(findings.noted), key=lambda f: list(Kind).index(f.kind)),
    )


def write_audit(dataset: Path, audit: Audit, examples: Sequence[Example]) -> None:
    def frame_of(example: Example) -> Any:
        return read_image(dataset / example.picture.file_name)

    audit.write(dataset / "audit.json")
    values = {"small_px": SMALL_PX, "frame_of": frame_of}
    write_report(dataset, "audit", audit=audit, samples=_samples(examples), **values)


def _count(
    examples: Sequence[Example], classes: list[str], defects: set[str], given: bool
) -> SplitCounts:
    boxes = Counter(box.label for example in examples for box in example.boxes)
    parts = {example.part for example in examples}
    defective = {e.part for e in examples if any(box.label in defects for box in e.boxes)}
    return SplitCounts(
        given=given,
        images=len(examples),
        parts=len(parts),
        good_parts=len(parts - defective),
        groups=len({example.group for example in examples}),
        boxes={name: boxes[name] for name in classes},
        model_labelled_boxes=sum(example.model_boxes for example in examples),
    )


def _note_gaps(splits: dict[SplitName, SplitCounts], findings: Findings) -> None:
    for name, split in splits.items():
        if not split.images:
            findings.note(Kind.SPLIT_WEAK, ".", f"{name} is empty: there are too few groups")
        elif missing := [label for label, boxes in split.boxes.items() if not boxes]:
            findings.note(Kind.SPLIT_WEAK, ".", f"{name} has no box of {', '.join(missing)}")


def _box_sizes(
    examples: Sequence[Example], classes: list[str], model_input: Letterbox
) -> dict[str, BoxSizes]:
    sides = defaultdict(list)
    for example in examples:
        width, height = example.picture.size_wh
        fit = min(model_input.width / width, model_input.height / height)
        zoom = model_input.tiling.zoom if model_input.tiling else fit
        for label, x1, y1, x2, y2 in example.boxes:
            side = min(x2 - x1, y2 - y1)
            sides[label].append((side, side * zoom))
    sizes = {}
    for name in classes:
        box_px, at_input_px = np.array(sides[name]).T
        sizes[name] = BoxSizes(
            smallest_px=round(box_px.min(), 1),
            median_px=round(np.median(box_px), 1),
            smallest_at_input_px=round(at_input_px.min(), 1),
            median_at_input_px=round(np.median(at_input_px), 1),
            small_at_input=round(np.mean(at_input_px < SMALL_PX), 4),
        )
    return sizes


def _samples(examples: Sequence[Example]) -> list[Example]:
    """Return a few examples of each class and of the good parts, picked by their hashes."""
    by_class = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.picture.hash):
        for label in {box.label for box in example.boxes} or {""}:
            by_class[label].append(example)
    each = max(1, _SAMPLES // len(by_class))
    return list(dict.fromkeys(e for label in sorted(by_class) for e in by_class[label][:each]))
