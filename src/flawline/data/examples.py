"""Gathers the source folders into one list of labelled pictures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.core.dataset import SplitName
from flawline.core.errors import FlawlineError, ImageError
from flawline.core.records import printable
from flawline.data.findings import Findings, Kind
from flawline.data.formats import account_for_the_rest, read_labels
from flawline.data.given_split import given_split
from flawline.data.labels import Box
from flawline.data.mending import settle_boxes
from flawline.data.parallel import map_on_cores
from flawline.data.pictures import Picture, is_in_colour, store
from flawline.data.source import Source


@dataclass(slots=True, eq=False)
class Example:
    """A picture and its boxes. Later stages fill in `part`, `group` and a missing `split`."""

    source: str
    """The path below its source folder."""
    shown: str
    """The same, after the source folder's name if there are several."""
    picture: Picture
    boxes: list[Box]
    has_label_file: bool
    split: SplitName | None
    part: str = ""
    group: str = ""
    model_boxes: int = 0


def gather(
    roots: Sequence[Path], dataset: Path, findings: Findings
) -> tuple[list[Example], list[str]]:
    """Return the examples, whose pictures are stored in `dataset`, and the declared classes.

    Raises one error that lists every label file that cannot be understood.
    """
    sources = [
        Source(r, findings, prefix) for r, prefix in zip(roots, _prefixes(roots), strict=True)
    ]
    splits = []
    for source in sources:
        read_labels(source)
        splits.append(given_split(source))
        account_for_the_rest(source)
    if not any(source.sheets for source in sources):
        findings.stop_on_faults()
        raise FlawlineError(
            f"{', '.join(map(str, roots))}: no image has labels; "
            "flawline reads YOLO, Pascal VOC, COCO, LabelMe, CVAT and masks"
        )
    examples = [
        e for s, split in zip(sources, splits, strict=True) for e in _load(s, split, dataset)
    ]
    findings.stop_on_faults()
    return examples, [name for source in sources for name in source.class_order]


def _prefixes(roots: Sequence[Path]) -> list[str]:
    if len(roots) == 1:
        return [""]
    names = [root.resolve().name for root in roots]
    uses = Counter(names)
    return [f"{name}/" if uses[name] == 1 else f"{name} ({n})/" for n, name in enumerate(names, 1)]


def _load(source: Source, splits: dict[str, SplitName], dataset: Path) -> Iterator[Example]:
    in_colour = any(is_in_colour(source.root / image) for image in source.images[:1])
    root = source.root.absolute()

    def look(name: tuple[str, str]) -> Picture | str:
        image, shown = name
        try:
            return store(root / image, shown, dataset, in_colour)
        except ImageError as error:
            return str(error)

    names = [(image, source.shown(image)) for image in source.images]
    pictures = map_on_cores(look, names, "images")
    for image, picture in zip(source.images, pictures, strict=True):
        if isinstance(picture, str):
            source.note(Kind.LEFT_OUT, image, picture)
            continue
        boxes = settle_boxes(source, image, picture.size_wh)
        sheets = source.sheets.pop(image, [])
        yield Example(
            printable(image),
            source.shown(image),
            picture,
            boxes,
            has_label_file=bool(sheets),
            split=splits.get(image),
            model_boxes=max((sheet.model_boxes for sheet in sheets), default=0),
        )
