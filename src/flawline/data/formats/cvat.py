"""CVAT for images 1.1: one XML file for many images. Each shape stands for its enclosing box."""

import math
import re
from xml.etree.ElementTree import Element

from flawline.data import paths
from flawline.data.documents import read_xml
from flawline.data.findings import Kind, LabelError
from flawline.data.labels import Box, Sheet, class_name, number, stated_size
from flawline.data.source import Source


def read(source: Source) -> None:
    for file in source.unclaimed(".xml"):
        with source.reading(file) as path:
            root = read_xml(path)
            if root.tag == "annotations":
                _add_sheets(source, file, root)


def _add_sheets(source: Source, file: str, root: Element) -> None:
    if root.find("track") is not None:
        raise LabelError("holds video tracks; export it as 'CVAT for images'")
    source.class_order += [name.text or "" for name in root.iterfind("meta//label/name")]
    for image in root.iterfind("image"):
        name = image.get("name", "")
        for tag in image.iterfind("tag"):
            source.note(Kind.IGNORED, file, f"the tag {tag.get('label')!r} of {name} has no box")
        shapes = [shape for shape in image if shape.tag != "tag"]
        boxes = [_box(shape) for shape in shapes]
        model_boxes = sum(shape.get("source") == "auto" for shape in shapes)
        size_wh = stated_size(image.get("width"), image.get("height"))
        split = paths.split_named(image.get("subset", ""))
        source.add_named(name, Sheet(file, boxes, "pixels", size_wh, split, model_boxes))


def _box(shape: Element) -> Box:
    label = class_name(shape.get("label"), f"a <{shape.tag}>")

    def values(*keys: str) -> list[float]:
        return [number(shape.get(key), f"{key} of a <{shape.tag}>") for key in keys]

    turn = math.radians(number(shape.get("rotation", 0), "rotation"))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            w, h = x2 - x1, y2 - y1
            return Box.centred(label, x1 + w / 2, y1 + h / 2, w * cos + h * sin, w * sin + h * cos)
        case "ellipse":
            x, y, rx, ry = values("cx", "cy", "rx", "ry")
            reach_x, reach_y = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
            return Box.centred(label, x, y, 2 * reach_x, 2 * reach_y)
        case "mask":
            x, y, w, h = values("left", "top", "width", "height")
            return Box(label, x, y, x + w, y + h)
        case "polygon" | "polyline" | "points":
            points = re.split("[,;]", shape.get("points", ""))
            return Box.around(label, [number(v, f"a point of a <{shape.tag}>") for v in points])
    raise LabelError(f"a <{shape.tag}> marks no area")
