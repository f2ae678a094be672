"""A model's boxes in the forms that CVAT and Label Studio import, and the marker that says so."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from flawline.core.dataset import MODEL_LABELLED
from flawline.core.errors import FlawlineError
from flawline.core.images import visible_files
from flawline.core.output import RECEIPT
from flawline.core.records import short_hash
from flawline.monitoring.lines import Line

IMAGES, CVAT, TASKS = "images", "annotations.xml", "label-studio.json"


@dataclass(frozen=True)
class Prelabelled:
    name: str
    hash: str
    size_wh: tuple[int, int]
    line: Line


def write_prelabels(folder: Path, frames: Sequence[Prelabelled], classes: Sequence[str]) -> None:
    _cvat(frames, classes).write(folder / CVAT, encoding="utf-8", xml_declaration=True)
    _write_json(folder / TASKS, [_task(frame) for frame in frames])
    images = {
        frame.name: {
            "hash": frame.hash,
            "boxes": [{"label": found.label, "box": found.box} for found in frame.line.detections],
        }
        for frame in frames
    }
    _write_json(
        folder / MODEL_LABELLED, {"format": 1, "images": images, "folder": _folder_hash(folder)}
    )


def refuse_worked_on(folder: Path) -> None:
    """Raise if replacing an earlier queue would lose what a person has done in it."""
    if not (folder / RECEIPT).exists():
        return
    try:
        is_untouched = json.loads((folder / MODEL_LABELLED).read_bytes())["folder"] == _folder_hash(
            folder
        )
    except OSError, ValueError, KeyError, TypeError:
        is_untouched = False
    if not is_untouched:
        raise FlawlineError(f"{folder} may hold a person's labels; choose a new or empty folder")


def _folder_hash(folder: Path) -> str:
    files = (path for path in visible_files(folder) if path.name not in (MODEL_LABELLED, RECEIPT))
    hashes = [(f.relative_to(folder).as_posix(), short_hash(f.read_bytes())) for f in files]
    return short_hash(json.dumps(hashes).encode())


def _write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def _cvat(frames: Sequence[Prelabelled], classes: Sequence[str]) -> ElementTree:
    root = Element("annotations")
    SubElement(root, "version").text = "1.1"
    labels = SubElement(SubElement(SubElement(root, "meta"), "task"), "labels")
    for name in classes:
        SubElement(SubElement(labels, "label"), "name").text = name
    for number, frame in enumerate(sorted(frames, key=lambda frame: frame.name)):
        width, height = map(str, frame.size_wh)
        image = SubElement(root, "image", id=str(number), name=frame.name)
        image.attrib |= {"width": width, "height": height}
        for found in frame.line.detections:
            box = SubElement(image, "box", label=found.label, source="auto", occluded="0")
            box.attrib |= zip(("xtl", "ytl", "xbr", "ybr"), map(str, found.box), strict=True)
    indent(root)
    return ElementTree(root)


def _task(frame: Prelabelled) -> dict[str, Any]:
    width, height = frame.size_wh
    results = [
        {
            "type": "rectanglelabels",
            "from_name": "label",
            "to_name": "image",
            "original_width": width,
            "original_height": height,
            "score": found.score,
            "value": {
                "x": 100 * found.box[0] / width,
                "y": 100 * found.box[1] / height,
                "width": 100 * (found.box[2] - found.box[0]) / width,
                "height": 100 * (found.box[3] - found.box[1]) / height,
                "rotation": 0,
                "rectanglelabels": [found.label],
            },
        }
        for found in frame.line.detections
    ]
    return {
        "data": {"image": f"/data/local-files/?d={IMAGES}/{frame.name}"},
        "predictions": [{"model_version": frame.line.bundle, "result": results}],
    }
