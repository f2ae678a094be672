"""Writes the examples as the dataset's three COCO files."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from flawline.core.dataset import (
    SPLITS,
    CocoAnnotation,
    CocoCategory,
    CocoImage,
    DatasetInfo,
    Split,
    SplitName,
)
from flawline.data.examples import Example


def write_splits(
    dataset: Path, examples: Sequence[Example], classes: Sequence[str], info: DatasetInfo
) -> dict[SplitName, Split]:
    splits = {}
    category_ids = {name: number for number, name in enumerate(classes, 1)}
    categories = [CocoCategory(id=number, name=name) for name, number in category_ids.items()]
    image_ids, annotation_ids = count(1), count(1)
    # Test is numbered first, so that its file stays the same while only train grows.
    for name in reversed(SPLITS):
        split = splits[name] = Split(info=info, images=[], annotations=[], categories=categories)
        for example in (example for example in examples if example.split == name):
            split.images.append(image := _image(next(image_ids), example))
            for label, x1, y1, x2, y2 in example.boxes:
                width, height = round(x2 - x1, 2), round(y2 - y1, 2)
                annotation = CocoAnnotation(
                    id=next(annotation_ids),
                    image_id=image.id,
                    category_id=category_ids[label],
                    bbox=(x1, y1, width, height),
                    area=round(width * height, 2),
                )
                split.annotations.append(annotation)
        split.write(dataset / f"{name}.json")
    return splits


def _image(image_id: int, example: Example) -> CocoImage:
    width, height = example.picture.size_wh
    return CocoImage(
        id=image_id,
        file_name=example.picture.file_name,
        width=width,
        height=height,
        source=example.source,
        group=example.group,
        part=example.part,
        hash=example.picture.hash,
    )
