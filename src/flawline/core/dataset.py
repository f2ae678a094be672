"""A prepared dataset: three COCO files and the 8-bit images that they name."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel

from flawline.core.boxes import Floats, Ints, to_xyxy
from flawline.core.errors import FlawlineError
from flawline.core.paths import is_folder
from flawline.core.records import Record, short_hash

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
MODEL_LABELLED = "model-labelled.json"
"""Lies in a source folder for as long as no person has checked its labels."""


class DatasetInfo(BaseModel):
    """What holds for all three splits."""

    format: Literal[1] = 1
    colour: bool
    white_level: int | None = None
    """The value of the source's deep images that became 255; None if all had 8 bits."""
    good_classes: list[str]
    """Those of the dataset's classes that confirm a good part."""


class CocoImage(BaseModel):
    id: int
    file_name: str
    width: int
    height: int
    source: str
    group: str
    """Images that must stay on one side of a split: a batch, a day, or frames of one part."""
    part: str
    """Shared by near-duplicate frames, which count once in a rate. Lies within one group."""
    hash: str
    """`short_hash` of the source file's bytes."""


class CocoAnnotation(BaseModel):
    id: int
    image_id: int
    category_id: int
    bbox: tuple[float, float, float, float]
    area: float
    iscrowd: int = 0


class CocoCategory(BaseModel):
    id: int
    name: str


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """An image with its N×4 true corners and their N class indices."""

    image: CocoImage
    xyxy: Floats
    classes: Ints


class Split(Record):
    """One COCO file. Ids count from 1, so a class's index is its category's id less one."""

    info: DatasetInfo
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]

    @property
    def classes(self) -> list[str]:
        return [category.name for category in self.categories]

    @cached_property
    def hash(self) -> str:
        return short_hash(self.model_dump_json().encode())

    def labelled(self) -> list[LabelledImage]:
        notes: dict[int, list[CocoAnnotation]] = {image.id: [] for image in self.images}
        for note in self.annotations:
            notes[note.image_id].append(note)
        return [
            LabelledImage(
                image,
                to_xyxy(np.array([n.bbox for n in notes[image.id]], np.float32).reshape(-1, 4)),
                np.array([n.category_id - 1 for n in notes[image.id]], np.int64),
            )
            for image in self.images
        ]

    def only(self, image_ids: set[int]) -> Self:
        return type(self)(
            info=self.info,
            images=[image for image in self.images if image.id in image_ids],
            annotations=[note for note in self.annotations if note.image_id in image_ids],
            categories=self.categories,
        )


def read_split(dataset: Path, name: SplitName) -> Split:
    """Read one split of a prepared dataset, which must not be empty."""
    if not is_folder(dataset):
        raise FlawlineError(f"{dataset}: no such folder; `flawline prepare` makes a dataset")
    split = Split.read(dataset / f"{name}.json", made_by="prepare")
    if not split.images:
        raise FlawlineError(f"{dataset / f'{name}.json'} has no images; label more parts")
    return split


def dataset_hash(dataset: Path) -> str:
    """Return a hash that changes with any image, label or split."""
    return short_hash(b"".join((dataset / f"{name}.json").read_bytes() for name in SPLITS))
