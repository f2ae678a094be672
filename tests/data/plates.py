"""Makes small labelled datasets in each format, and reads back what `prepare` made of them."""

import json
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import cv2
import numpy as np
import pytest

from flawline.core.dataset import SPLITS, Split
from flawline.core.errors import FlawlineError
from flawline.core.params import DataParams
from flawline.steps.prepare import prepare

CLASSES = ("scratch", "pit", "stain")


@dataclass
class Plate:
    name: str
    frame: np.ndarray
    boxes: list

    @property
    def stem(self):
        return self.name.rpartition(".")[0]

    @property
    def size_wh(self):
        return self.frame.shape[1::-1]


def surface(seed, size_wh=(96, 64)):
    """Return a grey surface with its own shading and grain."""
    rng = np.random.default_rng(seed)
    shading = cv2.resize(rng.uniform(70, 150, (5, 7)), size_wh, interpolation=cv2.INTER_CUBIC)
    grain = cv2.GaussianBlur(rng.normal(0, 14, size_wh[::-1]), (0, 0), 0.8)
    return (shading + grain).clip(1, 255).astype(np.uint8)


def make_plates(count=6, seed=0, classes=CLASSES, size_wh=(96, 64)):
    """Return plates that each have a defect in their left and in their right half."""
    rng = np.random.default_rng(seed)
    plates = []
    for index in range(count):
        boxes = []
        for half in range(2):
            x, y, width, height = rng.integers((0, 0, 1, 1), (22, 36, 24, 28)).tolist()
            x += 48 * half
            boxes.append((classes[(index + half) % len(classes)], x, y, x + width, y + height))
        plates.append(Plate(f"plate_{index}.png", surface([seed, index], size_wh), boxes))
    return plates


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def edit(path, old, new):
    assert old in path.read_text("utf-8")
    put(path, path.read_text("utf-8").replace(old, new, 1))


def write_yolo(root, plates, images="images", labels="labels", classes=CLASSES):
    for plate in plates:
        width, height = plate.size_wh
        rows = [
            f"{classes.index(label)} {(x1 + x2) / 2 / width} {(y1 + y2) / 2 / height} "
            f"{(x2 - x1) / width} {(y2 - y1) / height}\n"
            for label, x1, y1, x2, y2 in plate.boxes
        ]
        put(root / images / plate.name, plate.frame)
        put(root / labels / f"{plate.stem}.txt", "".join(rows))
    put(root / "data.yaml", f"names: {json.dumps(list(classes), ensure_ascii=False)}\n")


def write_yolo_splits(root, **plates_by_split):
    for split, plates in plates_by_split.items():
        write_yolo(root, plates, f"images/{split}", f"labels/{split}")


def write_voc(root, plates):
    for plate in plates:
        objects = "".join(
            f"<object><name>{escape(label)}</name><difficult>1</difficult><bndbox>"
            f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
            "</bndbox></object>"
            for label, x1, y1, x2, y2 in plate.boxes
        )
        size = "<size><width>{}</width><height>{}</height></size>".format(*plate.size_wh)
        put(root / "JPEGImages" / plate.name, plate.frame)
        put(
            root / "Annotations" / f"{plate.stem}.xml",
            f"<annotation><filename>stale.jpg</filename>{size}{objects}</annotation>",
        )


def write_coco(root, plates, change=lambda document: None, file="annotations.json", at="images"):
    ids = {label: 90 - 7 * n for n, label in enumerate(sorted(labels_of(plates)))}
    document = {
        "images": [{"id": 3 * n, "file_name": plate.name} for n, plate in enumerate(plates)],
        "annotations": [
            {"image_id": 3 * n, "category_id": ids[label], "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for n, plate in enumerate(plates)
            for label, x1, y1, x2, y2 in plate.boxes
        ],
        "categories": [{"id": number, "name": label} for label, number in ids.items()],
    }
    change(document)
    put(root / file, json.dumps(document))
    for plate in plates:
        put(root / at / plate.name, plate.frame)


def write_labelme(root, plates):
    for plate in plates:
        shapes = [
            {"label": label, "points": [[x2, y2], [x1, y1]], "shape_type": "rectangle"}
            for label, x1, y1, x2, y2 in plate.boxes
        ]
        put(root / plate.name, plate.frame)
        put(root / f"{plate.stem}.json", json.dumps({"shapes": shapes}))


def write_cvat(root, plates):
    images = ""
    for plate in plates:
        shapes = "".join(
            f'<box label={quoteattr(label)} xtl="{x1}" ytl="{y1}" xbr="{x2}" ybr="{y2}"/>'
            for label, x1, y1, x2, y2 in plate.boxes
        )
        images += f"<image name={quoteattr(plate.name)}>{shapes}</image>"
        put(root / "images" / plate.name, plate.frame)
    put(root / "annotations.xml", f"<annotations>{images}</annotations>")


def labels_of(plates):
    return {box[0] for plate in plates for box in plate.boxes}


class Prepared:
    """Runs `prepare`, and holds its output by each image's source path."""

    def __init__(self, *sources, **params):
        self.folder = sources[0].with_name(f"{sources[0].name}-dataset")
        self.audit = prepare(sources, self.folder, DataParams(**params))
        self.images, self.splits, self.boxes = {}, {}, {}
        for name in SPLITS:
            split = Split.read(self.folder / f"{name}.json", "prepare")
            for item in split.labelled():
                source = item.image.source
                self.images[source], self.splits[source] = item.image, name
                self.boxes[source] = [
                    (split.classes[index], *xyxy)
                    for index, xyxy in zip(item.classes, item.xyxy.round(2).tolist(), strict=True)
                ]

    def holds(self, plates):
        found = [(Path(source).name, sorted(boxes)) for source, boxes in self.boxes.items()]
        assert sorted(found) == sorted((plate.name, sorted(plate.boxes)) for plate in plates)
        return True

    def told(self, kind):
        return "\n".join(f"{f.file}: {f.cause}" for f in self.audit.findings if f.kind is kind)


def refusal(*sources, **params):
    with pytest.raises(FlawlineError) as error:
        Prepared(*sources, **params)
    assert not list(sources[0].parent.glob("*-dataset*"))
    return str(error.value)
