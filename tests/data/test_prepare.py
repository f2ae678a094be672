"""The step as a whole: what it writes, and how it treats images and the user's files."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from data.plates import (
    Prepared,
    make_plates,
    put,
    refusal,
    surface,
    write_coco,
    write_voc,
    write_yolo,
)
from PIL import Image

from flawline.core.dataset import dataset_hash, read_split
from flawline.core.images import decode_image, read_image, to_grey
from flawline.core.params import TrainParams
from flawline.data.findings import Kind
from flawline.data.input_size import choose_input


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_the_source_is_copied_byte_for_byte_and_left_as_it_was(root, plates):
    write_yolo(root, plates)
    before = contents(root)
    prepared = Prepared(root)
    assert contents(root) == before
    for source, image in prepared.images.items():
        copy = prepared.folder / image.file_name
        assert copy.read_bytes() == before[root / source]
        assert not copy.samefile(root / source)
    assert len({image.id for image in prepared.images.values()}) == len(plates)


def test_the_output_does_not_depend_on_where_the_source_lies(root, plates):
    write_voc(root, plates)
    here, there = Prepared(root), Prepared(shutil.copytree(root, root.parent / "test/train"))
    assert dataset_hash(here.folder) == dataset_hash(there.folder)
    assert here.audit == there.audit


def test_worker_processes_give_the_same_dataset_from_any_working_folder(root, plates, monkeypatch):
    write_voc(root, plates)
    put(root / "torn.png", b"not a picture")
    on_threads = Prepared(root)
    monkeypatch.setattr("flawline.data.parallel.LEAST_FOR_PROCESSES", 1)
    for name in ("here", "there"):
        shutil.copytree(root, root.parent / name / name)
        monkeypatch.chdir(root.parent / name)
        in_processes = Prepared(Path(name))
        assert dataset_hash(in_processes.folder) == dataset_hash(on_threads.folder)
        assert in_processes.audit == on_threads.audit


def test_a_dataset_can_be_prepared_again(root, plates):
    write_voc(root, plates)
    first = Prepared(root)
    again = Prepared(first.folder)
    assert {first.images[s].file_name: b for s, b in first.boxes.items()} == again.boxes


def test_sources_in_different_formats_merge(root):
    old, new = make_plates(seed=1), make_plates(seed=2, classes=["pit", "dent"])
    for plate in new:
        plate.name = f"new_{plate.name}"
    write_yolo(root, old)
    write_coco(root.with_name("new"), new)
    prepared = Prepared(root, root.with_name("new"))
    assert prepared.holds(old + new)
    assert prepared.audit.classes == ["scratch", "pit", "stain", "dent"]


def test_folders_with_nothing_to_learn_from(root):
    assert "no such folder" in refusal(root)
    root.mkdir()
    assert "no images" in refusal(root)
    put(root / "a.png", surface(0))
    assert "no image has labels" in refusal(root)
    put(root / "a.txt", "")
    assert "no image has a defect box" in refusal(root)
    write_voc(root, make_plates(classes=["Good"]))
    assert "no image has a defect box" in refusal(root)
    assert "not a folder" in refusal(root / "a.txt")


def test_good_classes_match_in_any_case(root):
    write_voc(root, make_plates(classes=["OK", "pit"]))
    assert Prepared(root, good_classes=["ok", "fine"]).audit.info.good_classes == ["OK"]


@pytest.mark.parametrize(("mode", "colour"), [("RGB", False), ("RGBA", False), ("P", True)])
def test_a_dataset_is_grey_unless_a_picture_really_has_colour(root, plates, mode, colour):
    write_yolo(root, plates)
    picture = Image.fromarray(plates[0].frame).convert("RGB")
    if colour:
        picture.paste("red", (0, 0, 4, 4))
    picture.convert(mode).save(root / "images/plate_0.png")
    assert Prepared(root).audit.info.colour is colour


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_images_share_one_white_level(root, plates, bits):
    plates[0].frame //= 4
    shallow = {f"images/{plate.name}": plate.frame for plate in plates}
    for plate in plates:
        plate.frame = np.round(plate.frame / 255 * (2**bits - 1)).astype(np.uint16)
    write_yolo(root, plates)
    prepared = Prepared(root)
    assert prepared.audit.info.white_level == 2**bits - 1
    for source, image in prepared.images.items():
        assert np.array_equal(read_image(prepared.folder / image.file_name), shallow[source])


def test_boxes_lie_on_the_picture_as_displayed(root, plates):
    plates[0].name = "plate_0.jpg"
    write_yolo(root, plates)
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = cv2.rotate(plates[0].frame, cv2.ROTATE_90_COUNTERCLOCKWISE)
    Image.fromarray(stored).save(root / "images/plate_0.jpg", exif=exif, quality=98)
    prepared = Prepared(root)
    assert prepared.holds(plates)
    frame = read_image(prepared.folder / prepared.images["images/plate_0.jpg"].file_name)
    assert cv2.absdiff(frame, plates[0].frame).mean() < 2


def test_a_colour_picture_counts_wherever_it_comes(root, plates):
    for plate in plates:
        plate.name, plate.frame = f"{plate.stem}.jpg", cv2.merge([plate.frame] * 3)
    for coloured in (None, plates[-1], plates[0]):
        if coloured:
            coloured.frame[:16, :16] = (0, 0, 255)
        write_yolo(root, plates)
        prepared = Prepared(root)
        assert prepared.holds(plates)
        assert prepared.audit.info.colour is bool(coloured)


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"subsampling": 0}])
def test_a_jpeg_has_the_same_pixels_whatever_follows_its_end(tmp_path, mode, options):
    colour = cv2.merge([surface(seed, (75, 51)) for seed in range(3)])
    Image.fromarray(colour).convert(mode).save(file := tmp_path / "a.jpg", **options)
    frame = read_image(file)
    assert np.array_equal(frame, decode_image(file.read_bytes() + bytes(8)))
    assert cv2.absdiff(read_image(file, grey=True), to_grey(frame)).max() <= 1


def test_box_sizes_are_given_at_the_input_that_training_would_choose(root):
    plates = make_plates(size_wh=(640, 320))
    for plate in plates:
        plate.boxes = [("pit", 0, 0, 60, 40), ("stain", 100, 100, 200, 200)]
    plates[0].boxes.append(("scratch", 300, 0, 306, 300))
    write_voc(root, plates)
    prepared = Prepared(root)
    audit = prepared.audit
    assert audit.input == choose_input(read_split(prepared.folder, "train"), TrainParams())
    assert (audit.input.width, audit.input.height) == (320, 160)
    pit, scratch = audit.box_sizes["pit"], audit.box_sizes["scratch"]
    assert (pit.median_px, pit.median_at_input_px, pit.small_at_input) == (40, 20, 0)
    assert (scratch.smallest_at_input_px, scratch.small_at_input) == (3, 1)


def test_a_damaged_image_is_left_out(root, plates):
    plates[-1].name = "cut.jpg"
    write_yolo(root, plates)
    put(root / "images/cut.jpg", (root / "images/cut.jpg").read_bytes()[:-500])
    prepared = Prepared(root)
    assert prepared.holds(plates[:-1])
    assert "cut.jpg" in prepared.told(Kind.LEFT_OUT)


@pytest.mark.parametrize("size_wh", [(1, 1), (3000, 2), (2100, 300)])
def test_frames_of_any_shape(root, size_wh):
    for seed in range(3):
        put(root / f"{seed}.png", surface(seed, size_wh))
        put(root / f"{seed}.txt", "0 0.5 0.5 1 1")
    assert len(Prepared(root).images) == 3


def test_the_report_shows_users_text_as_text(root):
    plates = make_plates(classes=["<script>", "划痕"])
    plates[0].name = "it's & that.png"
    write_voc(root, plates)
    prepared = Prepared(root)
    page = (prepared.folder / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert all(text in page for text in ("&lt;script&gt;", "划痕", "it&#39;s &amp; that"))
    assert prepared.audit.summary().startswith("6 images of 6 parts, 12 boxes")


def test_control_characters_are_no_part_of_a_class_name(root):
    write_coco(root, make_plates(classes=["pit", "pit\0", "deep\x1bcut"]))
    assert sorted(Prepared(root).audit.classes) == ["deep cut", "pit"]
