import pytest
from data.plates import (
    CLASSES,
    Prepared,
    make_plates,
    put,
    refusal,
    surface,
    write_yolo,
    write_yolo_splits,
)

from flawline.data.findings import Kind

ROW = "1 0.5 0.5 0.25 0.25"
BOX = ("pit", 36, 24, 60, 40)


@pytest.mark.parametrize(
    ("text", "box", "told"),
    [
        (f"\ufeff\r\n{ROW}  \r\n \r\n".replace(" 0.5", "\t0.5"), BOX, ""),
        ("1.0 5e-1 .5 0.25 0.25", BOX, ""),
        ("1 0.375 0.5 0.5 0.375 0.625 0.5 0.5 0.625", BOX, ""),
        (f"{ROW} 0.87", BOX, "confidence"),
        (f"{ROW}\n{ROW}", BOX, "twice"),
        ("1 1 0.5 0.25 0.25", ("pit", 84, 24, 96, 40), "clipped"),
        ("1 0.5 0.5 0 0.25", ("pit", 47.5, 24, 48.5, 40), "widened"),
    ],
)
def test_rows_whose_meaning_is_plain(root, plates, text, box, told):
    write_yolo(root, plates)
    put(root / "labels/plate_0.txt", text)
    prepared = Prepared(root)
    assert prepared.boxes["images/plate_0.png"] == [box]
    assert told in prepared.told(Kind.BOX_MENDED) if told else not prepared.told(Kind.BOX_MENDED)


def test_all_rows_that_cannot_be_understood_are_listed_at_once(root):
    faults = [
        ("1 10 10 30 30", "not a fraction"),
        ("3 0.5 0.5 0.1 0.1", "class 3 has no name"),
        ("-1 0.5 0.5 0.1 0.1", "whole number"),
        ("pit 0.5 0.5 0.1 0.1", "not a number"),
        (ROW.replace(".", ","), "decimals with a point"),
        ("1 0.5 0.5", "expected `class x y width height`"),
        (f"{ROW} 0.1 0.2 0.3", "x, y pairs"),
        (ROW.encode("utf-16"), "UTF-8"),
    ]
    write_yolo(root, make_plates(9))
    for number, (text, _) in enumerate(faults):
        put(root / f"labels/plate_{number}.txt", text)
    lines = refusal(root).splitlines()[1:]
    for number, (line, (_, cause)) in enumerate(zip(lines, faults, strict=True)):
        assert f"plate_{number}.txt" in line
        assert cause in line


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("plates.yml", "names: {2: stain, 0: scratch, 1: pit}\ndownload: exit()"),
        ("labels/classes.txt", "\r\n".join(CLASSES)),
        ("obj.names", "\n".join(CLASSES)),
    ],
)
def test_class_names_keep_their_order(root, plates, file, content):
    write_yolo(root, plates)
    (root / "data.yaml").unlink()
    put(root / file, content)
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert prepared.audit.classes == list(CLASSES)


def test_classes_without_names_are_numbered(root, plates):
    write_yolo(root, plates)
    (root / "data.yaml").unlink()
    prepared = Prepared(root)
    assert prepared.audit.classes == ["0", "1", "2"]
    assert "numbers" in prepared.told(Kind.CLASS_NAME)


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("classes.txt", "pit\nscratch\nstain", "class 0 is 'scratch' in data.yaml but 'pit'"),
        ("classes.txt", "划痕".encode("gbk"), "classes.txt: not UTF-8"),
        ("data.yaml", "names: [scratch", "not valid YAML"),
        ("data.yaml", "names: scratch", "must be a list"),
        ("data.yaml", "names: [a, b, c]\nkpt_shape: [2, 2]", "key points"),
    ],
)
def test_doubtful_class_names_are_refused(root, plates, file, content, cause):
    write_yolo(root, plates)
    put(root / file, content)
    assert cause in refusal(root)


@pytest.mark.parametrize(
    ("images", "labels"),
    [("{}", "{}"), ("{}/images", "{}/labels"), ("Images/{}", "Labels/{}"), ("pics/{}", "txt/{}")],
)
def test_numbering_may_restart_in_each_folder(root, images, labels):
    days = {"monday": make_plates(3, seed=1), "tuesday": make_plates(3, seed=2)}
    for day, plates in days.items():
        write_yolo(root, plates, images.format(day), labels.format(day))
    assert Prepared(root).holds(days["monday"] + days["tuesday"])


def test_one_label_for_two_pictures_is_refused(root, plates):
    write_yolo(root, plates)
    put(root / "images/plate_0.jpg", surface(99))
    assert "images/plate_0.jpg or images/plate_0.png" in refusal(root)


def test_an_image_moved_without_its_label_is_refused(root, plates):
    write_yolo_splits(root, train=plates[:4], val=plates[4:])
    (root / "images/train/plate_0.png").rename(root / "images/val/plate_0.png")
    assert "labels/train/plate_0.txt: seems to label images/val/plate_0.png" in refusal(root)


def test_desktop_litter_and_other_tools_files_are_passed_over(root, plates):
    write_yolo(root, plates)
    for litter in ("images/._plate_0.png", "__MACOSX/a.png", "images/Thumbs.db", "README.txt"):
        put(root / litter, b"\x00\x05\xff")
    put(root / "step.json", '{"step": "sample"}')
    put(root / "notes.json", '{"categories": [], "info": {}}')
    assert Prepared(root).holds(plates)
