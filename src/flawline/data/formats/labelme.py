"""LabelMe: a JSON file named after each image. Each shape stands for its enclosing box."""

import math
from typing import Any

from flawline.data.documents import read_json, records
from flawline.data.findings import LabelError
from flawline.data.labels import Box, Sheet, class_name, number, stated_size
from flawline.data.source import Source


def read(source: Source) -> None:
    sheets = []
    for file in source.unclaimed(".json"):
        with source.reading(file) as path:
            document = read_json(path)
            if isinstance(document, dict) and "shapes" in document:
                boxes = [_box(shape) for shape in records(document, "shapes")]
                size_wh = stated_size(document.get("imageWidth"), document.get("imageHeight"))
                sheets.append(Sheet(file, boxes, "pixels", size_wh))
    source.add_sidecars(sheets)


def _box(shape: dict[str, Any]) -> Box:
    label, points = class_name(shape.get("label"), "a shape"), shape.get("points")
    if not isinstance(points, list) or any(not isinstance(p, list) or len(p) != 2 for p in points):
        raise LabelError(f"the points of a {label!r} are not a list of [x, y]")
    outline_xy = [number(value, f"a point of a {label!r}") for point in points for value in point]
    if shape.get("shape_type") != "circle":
        return Box.around(label, outline_xy)
    if len(points) != 2:
        raise LabelError(f"the circle {label!r} needs its centre and one point on its rim")
    x, y, *rim_xy = outline_xy
    diameter = 2 * math.dist((x, y), rim_xy)
    return Box.centred(label, x, y, diameter, diameter)
