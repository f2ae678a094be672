"""What holds for every label format."""

import numpy as np
import pytest
from data.plates import (
    Plate,
    Prepared,
    edit,
    make_plates,
    put,
    refusal,
    surface,
    write_coco,
    write_cvat,
    write_labelme,
    write_voc,
    write_yolo,
)

from flawline.data import documents
from flawline.data.findings import Kind

WRITERS = [write_yolo, write_voc, write_coco, write_labelme, write_cvat]
NAMES = ["<b>", "=cmd()", "a@b", "划痕", "dent/ding (>2 mm)", "no", "piqûre", "a & b"]
STEMS = ["line 2 (copy)", "2024.03.01_08.15", "钢板", "pièce#7", "cam[1]", "plate.png", "images"]
SUFFIXES = [".png", ".JPG", ".bmp", ".tif", ".webp", ".jpeg"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write", WRITERS)
def test_any_boxes_names_and_sizes_come_back(root, write, seed):
    rng = np.random.default_rng(seed)
    classes = rng.choice(NAMES, 3, replace=False).tolist()
    plates = make_plates(len(STEMS), seed, classes, rng.integers(96, 160, 2).tolist())
    for plate, stem in zip(plates, STEMS, strict=True):
        plate.name = stem + rng.choice(SUFFIXES)
        plate.boxes = plate.boxes[: rng.choice(3, p=(0.2, 0.3, 0.5))]
    write(root, plates, **({"classes": classes} if write is write_yolo else {}))
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert not prepared.told(Kind.NO_LABEL) + prepared.told(Kind.BOX_MENDED)


@pytest.mark.parametrize("write", WRITERS[1:])
def test_a_label_file_cut_anywhere_is_refused(root, plates, write):
    write(root, plates)
    file = min(path for path in root.rglob("*") if path.suffix in (".xml", ".json"))
    whole = file.read_bytes()
    for length in [0, *np.random.default_rng(0).integers(len(whole), size=3)]:
        put(file, whole[:length])
        assert file.name in refusal(root)


@pytest.mark.parametrize(
    ("write", "limit"),
    [(write_yolo, "MAX_TEXT_BYTES"), (write_voc, "MAX_XML_BYTES"), (write_coco, "MAX_JSON_BYTES")],
)
def test_an_oversized_file_is_refused(root, plates, monkeypatch, write, limit):
    write(root, plates)
    monkeypatch.setattr(documents, limit, 20)
    assert "larger than the limit of 20 bytes" in refusal(root)


@pytest.mark.parametrize("write", WRITERS)
def test_a_label_whose_image_is_gone_is_reported(root, plates, write):
    write(root, plates)
    next(root.rglob(plates.pop().name)).unlink()
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert "plate_5" in prepared.told(Kind.NO_IMAGE)


@pytest.mark.parametrize("write", WRITERS)
def test_an_image_with_no_label_is_a_reported_good_part(root, plates, write):
    write(root, plates)
    put(root / "images/extra.png", surface(99))
    prepared = Prepared(root)
    assert prepared.holds([*plates, Plate("extra.png", None, [])])
    assert "extra.png" in prepared.told(Kind.NO_LABEL)


@pytest.mark.parametrize(("file", "content"), [("extra.json", "[1]"), ("extra.xml", "<boxes/>")])
def test_a_label_in_an_unknown_format_does_not_make_a_good_part(root, plates, file, content):
    write_voc(root, plates)
    put(root / "JPEGImages/extra.png", surface(99))
    put(root / "Annotations" / file, content)
    assert file in refusal(root)


def test_two_formats_for_one_image_must_agree(root, plates):
    write_voc(root, plates)
    write_yolo(root, plates, images="JPEGImages")
    put(root / "labels/plate_2.txt", "0 0.5 0.5 0.1 0.1")
    message = refusal(root)
    assert "plate_2.txt" in message
    assert "plate_2.xml" in message
    assert "plate_1" not in message


def test_voc_is_read_in_its_declared_encoding_and_needs_no_size(root):
    plates = make_plates(classes=["éraflure"])
    write_voc(root, plates)
    edit(root / "Annotations/plate_0.xml", "<width>96", "<width>0")
    for number, encoding in enumerate(["ISO-8859-1", "UTF-16"]):
        file = root / f"Annotations/plate_{number}.xml"
        declaration = f'<?xml version="1.0" encoding="{encoding}"?>'
        put(file, (declaration + file.read_text("utf-8")).encode(encoding))
    assert Prepared(root).holds(plates)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("<width>96", "<width>192", "drawn on a picture of 192×64"),
        ("<xmin>", "<xmin>x", "not a number"),
        ("<name>scratch", "<name>", "expected a class name"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>', "entities"),
    ],
)
def test_voc_faults(root, plates, old, new, cause):
    write_voc(root, plates)
    edit(root / "Annotations/plate_0.xml", old, new)
    assert cause in refusal(root)


def test_swapped_corners_and_stray_spellings_are_mended(root, plates):
    plates[0].boxes = [("Scratch ", 29, 19, 11, 6)]
    write_voc(root, plates)
    plates[0].boxes = [("scratch", 10, 5, 30, 20)]
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert "swapped" in prepared.told(Kind.BOX_MENDED)
    assert "'Scratch '" in prepared.told(Kind.CLASS_NAME)


def test_coco_as_exporters_write_it(root, plates):
    def change(document):
        document["categories"].insert(0, {"id": 0, "name": "defects"})
        document["images"][0]["file_name"] = "..\\media\\upload\\plate_0.png"
        document["images"][1]["file_name"] = "PLATE_1.jpg"
        document["annotations"][0] |= {"iscrowd": 1, "image_id": "0"}
        x, y, w, h = document["annotations"][1].pop("bbox")
        document["annotations"][1]["segmentation"] = [[x, y, x + w, y, x, y + h]]

    write_coco(root, plates, change)
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert "defects" not in prepared.audit.classes
    assert "iscrowd" in prepared.told(Kind.BOX_MENDED)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"image_id": 1}, "which no image has"),
        ({"category_id": 1}, "which no category has"),
        ({"bbox": [1, 2, 3]}, "needs a bbox"),
        ({"bbox": [], "id": None}, "entry 1 in annotations needs a bbox"),
        ({"bbox": [], "id": 0}, "annotation 0 needs a bbox"),
        ({"bbox": [1, 2, 3, float("nan")]}, "not a number"),
        ({"bbox": [200, 2, 3, 4]}, "wholly outside"),
    ],
)
def test_coco_faults(root, plates, fields, cause):
    write_coco(root, plates, lambda document: document["annotations"][0].update(fields))
    assert cause in refusal(root)


def test_coco_files_of_two_splits_may_use_the_same_names(root):
    train, val = make_plates(seed=1), make_plates(3, seed=2)
    write_coco(root, train, file="annotations/instances_train.json", at="train2017")
    write_coco(root, val, file="annotations/instances_val.json", at="val2017")
    prepared = Prepared(root)
    assert prepared.holds(train + val)
    assert prepared.audit.splits["val"].images == 3


@pytest.mark.parametrize(
    ("shape", "corners"),
    [
        ('box xtl="10" ytl="20" xbr="50" ybr="30" rotation="90"', (25, 5, 35, 45)),
        ('ellipse cx="30" cy="20" rx="10" ry="5"', (20, 15, 40, 25)),
        ('polygon points="5,9;20,3;12,30"', (5, 3, 20, 30)),
        ('polyline points="5,9.5;20,9.5"', (5, 9, 20, 10)),
        ('mask left="4" top="6" width="3" height="2" rle="0, 6"', (4, 6, 7, 8)),
    ],
)
def test_a_cvat_shape_stands_for_its_enclosing_box(root, plates, shape, corners):
    write_cvat(root, plates)
    edit(root / "annotations.xml", "</image>", f'<{shape} label="pit"/></image>')
    plates[0].boxes.append(("pit", *corners))
    assert Prepared(root).holds(plates)


def test_a_labelme_circle_is_its_centre_and_a_point_on_its_rim(root, plates):
    write_labelme(root, plates)
    circle = '{"label": "pit", "points": [[20, 20], [23, 24]], "shape_type": "circle"}'
    edit(root / "plate_0.json", "[{", f"[{circle}, {{")
    plates[0].boxes.append(("pit", 15, 15, 25, 25))
    assert Prepared(root).holds(plates)
