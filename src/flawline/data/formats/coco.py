"""COCO: one JSON file for many images."""

from typing import Any

from flawline.data import paths
from flawline.data.documents import read_json, records
from flawline.data.findings import Kind, LabelError
from flawline.data.labels import Box, Sheet, class_name, number, stated_size
from flawline.data.source import Source

Json = dict[str, Any]

_KEYS = {"images", "annotations", "categories"}


def read(source: Source) -> None:
    for file in source.unclaimed(".json"):
        with source.reading(file) as path:
            document = read_json(path)
            if isinstance(document, dict) and len(document.keys() & _KEYS) > 1:
                _add_sheets(source, file, document)


def _add_sheets(source: Source, file: str, document: Json) -> None:
    images = _by_id(document, "images")
    names = {
        id_: class_name(category.get("name"), f"category {id_}")
        for id_, category in _by_id(document, "categories").items()
    }
    source.class_order += names.values()
    boxes: dict[str, list[Box]] = {id_: [] for id_ in images}
    for place, annotation in enumerate(records(document, "annotations"), 1):
        image, category = _id(annotation.get("image_id")), _id(annotation.get("category_id"))
        own_id = annotation.get("id")
        which = f"entry {place} in annotations" if own_id is None else f"annotation {own_id}"
        if image not in images:
            raise LabelError(f"{which} has the image_id {image}, which no image has")
        if category not in names:
            raise LabelError(f"{which} has the category_id {category}, which no category has")
        boxes[image].append(_box(names[category], annotation, which))
        if annotation.get("iscrowd") in (1, "1"):
            cause = f"{which} of {images[image].get('file_name')} is iscrowd; kept as one defect"
            source.note(Kind.BOX_MENDED, file, cause)
    split = paths.split_named(paths.stem(file))
    for id_, entry in images.items():
        if not isinstance(written_path := entry.get("file_name"), str):
            raise LabelError(f"image {id_} has no file_name")
        size_wh = stated_size(entry.get("width"), entry.get("height"))
        source.add_named(written_path, Sheet(file, boxes[id_], "pixels", size_wh, split))


def _by_id(document: Json, key: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for record in records(document, key):
        if found.setdefault(_id(record.get("id")), record) != record:
            raise LabelError(f"two {key} have the id {record.get('id')}")
    return found


def _id(value: Any) -> str:
    """Exporters write 7, 7.0 and "7" in one file."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _box(label: str, annotation: Json, which: str) -> Box:
    match annotation:
        case {"bbox": [_, _, _, _] as bbox}:
            x, y, width, height = (number(value, f"the bbox of {which}") for value in bbox)
            return Box(label, x, y, x + width, y + height)
        case {"segmentation": [[_, *_], *_] as outlines} if not annotation.get("bbox"):
            values = [v for outline in outlines if isinstance(outline, list) for v in outline]
            return Box.around(label, [number(v, f"the outline of {which}") for v in values])
    raise LabelError(f"{which} needs a bbox of [x, y, width, height]")
