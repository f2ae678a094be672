"""Pascal VOC: an XML file named after each image. Its `filename` tag is often stale, so unused."""

from xml.etree.ElementTree import Element

from flawline.data.documents import read_xml
from flawline.data.findings import LabelError
from flawline.data.labels import Box, Sheet, class_name, number, stated_size
from flawline.data.source import Source


def read(source: Source) -> None:
    sheets = []
    for file in source.unclaimed(".xml"):
        with source.reading(file) as path:
            root = read_xml(path)
            if root.tag == "annotation":
                sheets.append(_sheet(file, root))
    source.add_sidecars(sheets)


def _sheet(file: str, root: Element) -> Sheet:
    boxes = [_box(item) for item in root.iter("object")]
    if not boxes and any(element.tag.lower() == "bndbox" for element in root.iter()):
        raise LabelError("has a <bndbox> outside any <object>")
    size_wh = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return Sheet(file, boxes, "pixels from 1", size_wh)


def _box(item: Element) -> Box:
    label = class_name(item.findtext("name"), "an <object>")
    if len(item.findall("bndbox")) != 1:
        raise LabelError(f"the <object> {label!r} needs exactly one <bndbox>")
    tags = ("xmin", "ymin", "xmax", "ymax")
    return Box(label, *(number(item.findtext(f"bndbox/{tag}"), f"<{tag}>") for tag in tags))
