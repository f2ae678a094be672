"""Defect masks, in MVTec's layout or beside each image. The image's folder names the class."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from posixpath import dirname, splitext

import cv2
import numpy as np

from flawline.core.errors import ImageError
from flawline.core.images import Frame, read_image
from flawline.core.records import printable
from flawline.data import paths
from flawline.data.findings import Kind
from flawline.data.labels import Box, Sheet
from flawline.data.parallel import map_on_cores
from flawline.data.source import Source

_FOLDERS = paths.MASK_FOLDERS | {"labels", "annotations"}
_ENDING = re.compile(r"[_.-](mask|gt|label)$")
_FLAT_VALUES = 8
_GOOD_FOLDER = "good"
_UNNAMED_CLASS = "defect"


def set_aside(source: Source) -> list[Sheet]:
    """Take the masks out of `source.images`: files that are both named and drawn like one."""
    named = {image for image in source.images if _is_named_as_mask(image)}
    namesakes = Counter(splitext(image)[0] for image in source.images)
    candidates = [
        image
        for image in source.images
        if image in named or (namesakes[splitext(image)[0]] > 1 and not paths.is_jpeg(image))
    ]
    traced = map_on_cores(partial(_trace, source.root.absolute()), candidates, "masks")
    masks = {mask.file: mask for mask in traced if mask}
    stems = {paths.stem(image) for image in source.images if image not in named}
    for file in sorted(named - masks.keys()):
        if _image_stem(file) in stems:
            source.fault(file, "is named like a mask, but is no flat drawing on black")
    source.images = [image for image in source.images if image not in masks]
    return list(masks.values())


def read(source: Source, masks: list[Sheet]) -> None:
    """Label from the masks those images that no other format has labelled."""
    owners = source.index.owners([mask.file for mask in masks], _image_stem)
    by_image: dict[str, list[Sheet]] = defaultdict(list)
    for mask in masks:
        folders = set(paths.place(mask.file))
        images = [image for image in owners[mask.file] if folders <= set(paths.place(image))]
        with source.reading(mask.file):
            if (image := source.sole(images, mask.file)) and image not in source.sheets:
                by_image[image].append(mask)
    for image, own in by_image.items():
        boxes = dict.fromkeys(box._replace(label=_class_of(image)) for m in own for box in m.boxes)
        source.sheets[image].append(replace(own[0], boxes=list(boxes)))
    if by_image:
        _judge_by_folder(source, {image for image in by_image if source.sheets[image][0].boxes})


def _judge_by_folder(source: Source, defective: set[str]) -> None:
    """Let a folder's name speak for the images in it that show no defect in any mask."""
    sizes, defects = Counter(map(dirname, source.images)), Counter(map(dirname, defective))
    doubtful = set()
    for image in source.images:
        label, folder = _class_of(image), dirname(image)
        if any(sheet.boxes for sheet in source.sheets.get(image, ())):
            continue
        if label.casefold() == _GOOD_FOLDER:
            source.sheets[image].append(Sheet(folder, []))
        elif label != _UNNAMED_CLASS and defects[folder] * 2 > sizes[folder]:
            source.note(Kind.LEFT_OUT, image, f"filed under {label}, but no mask shows where")
            doubtful.add(image)
    source.images = [image for image in source.images if image not in doubtful]


def _is_named_as_mask(file: str) -> bool:
    return bool(_ENDING.search(paths.stem(file)) or _FOLDERS.intersection(paths.steps(file)[:-1]))


def _image_stem(mask: str) -> str:
    return _ENDING.sub("", paths.stem(mask))


def _class_of(image: str) -> str:
    for folder in reversed(image.split("/")[:-1]):
        if folder.casefold() not in paths.ROLE_FOLDERS and not paths.split_named(folder):
            return printable(folder)
    return _UNNAMED_CLASS


def _trace(root: Path, file: str) -> Sheet | None:
    """Return the boxes in a mask, or None for a photograph or a damaged file."""
    try:
        frame = read_image(root / file)
    except ImageError:
        return None
    grey = frame.max(axis=2) if frame.ndim == 3 else frame
    if not grey.any():
        return Sheet(file, [], "pixels", (grey.shape[1], grey.shape[0]))
    counts = np.bincount(grey.ravel())
    counts = np.sort(counts[counts > 0])
    # A mask is a few flat values, perhaps with soft edges; a photograph has noise.
    if counts[-_FLAT_VALUES:].sum() < 0.85 * grey.size or (grey.min() and len(counts) > 1):
        return None
    faintest = 128 if paths.is_jpeg(file) else grey.max() / 2 if len(counts) > _FLAT_VALUES else 1
    return Sheet(file, _patches(grey, faintest), "pixels", (grey.shape[1], grey.shape[0]))


def _patches(grey: Frame, faintest: float) -> list[Box]:
    """Return a box around each patch. Fainter pixels hold a crack together, but add no size."""
    _, patches, stats, _ = cv2.connectedComponentsWithStats((grey >= faintest / 4).view(np.uint8))
    boxes = []
    for number, (left, top, width, height, _) in enumerate(stats[1:].tolist(), 1):
        window = np.s_[top : top + height, left : left + width]
        plain = (patches[window] == number) & (grey[window] >= faintest)
        if plain.any():
            x, y, w, h = cv2.boundingRect(plain.view(np.uint8))
            boxes.append(Box(_UNNAMED_CLASS, left + x, top + y, left + x + w, top + y + h))
    return boxes
