"""Defect masks, in MVTec's layout or beside each image. The image's folder names the class."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from posixpath import dirname, splitext

import cv2
import numpy as np
from scipy import ndimage

from flawline.core.errors import ImageError
from flawline.core.images import Frame, read_image
from flawline.data import paths
from flawline.data.findings import Kind
from flawline.data.labels import Box, Sheet
from flawline.data.source import Source
from flawline.data.threads import map_on_threads

_FOLDERS = paths.MASK_FOLDERS | {"labels", "annotations"}
_ENDING = re.compile(r"[_.-](mask|gt|label)$")
_LOSSY = (".jpg", ".jpeg")
_GOOD_FOLDER = "good"
_UNNAMED_CLASS = "defect"


def set_aside(source: Source) -> list[Sheet]:
    """Take the masks out of `source.images`: files that are both named and drawn like one."""

    def trace(file: str) -> Sheet | None:
        try:
            frame = read_image(source.root / file)
        except ImageError:
            return None  # it stays among the images, where its damage is reported
        grey = frame.max(axis=2) if frame.ndim == 3 else frame
        if not _is_drawn(grey):
            return None
        boxes = _blobs(grey, lossy=paths.suffix(file) in _LOSSY)
        return Sheet(file, boxes, "pixels", (grey.shape[1], grey.shape[0]))

    masks = list(filter(None, map_on_threads(trace, _named_like_masks(source.images), "masks")))
    files = {mask.file for mask in masks}
    source.images = [image for image in source.images if image not in files]
    return masks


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


def _named_like_masks(images: list[str]) -> list[str]:
    namesakes = Counter(splitext(image)[0] for image in images)
    return [
        image
        for image in images
        if _ENDING.search(paths.stem(image))
        or not _FOLDERS.isdisjoint(paths.steps(image)[:-1])
        or (namesakes[splitext(image)[0]] > 1 and paths.suffix(image) not in _LOSSY)
    ]


def _image_stem(mask: str) -> str:
    return _ENDING.sub("", paths.stem(mask))


def _class_of(image: str) -> str:
    for folder in reversed(image.split("/")[:-1]):
        if folder.casefold() not in paths.ROLE_FOLDERS and not paths.split_named(folder):
            return paths.printable(folder)
    return _UNNAMED_CLASS


def _is_drawn(grey: Frame) -> bool:
    """A mask is a few flat values, with perhaps soft edges; a photograph has noise."""
    counts = np.bincount(grey.ravel())
    return bool(
        np.sort(counts)[-4:].sum() >= 0.85 * grey.size and (counts[0] or counts[-1] == grey.size)
    )


def _blobs(grey: Frame, lossy: bool) -> list[Box]:
    """Return a box around each patch, whose soft edge ends at half of its brightest value."""
    marked = grey > (127 if lossy else 0)
    _, patches = cv2.connectedComponents(marked.astype(np.uint8), connectivity=8)
    boxes = []
    for patch, (rows, columns) in enumerate(ndimage.find_objects(patches), 1):
        values = np.where(patches[rows, columns] == patch, grey[rows, columns], 0)
        x, y, width, height = cv2.boundingRect((values >= values.max() / 2).astype(np.uint8))
        x, y = x + columns.start, y + rows.start
        boxes.append(Box(_UNNAMED_CLASS, x, y, x + width, y + height))
    return boxes
