import cv2
import numpy as np
import pytest
from data.plates import Plate, Prepared, make_plates, put, refusal, surface, write_voc

from flawline.data.findings import Kind


def mask_of(plate, value=255):
    mask = np.zeros_like(plate.frame)
    for _, x1, y1, x2, y2 in plate.boxes:
        mask[y1:y2, x1:x2] = value
    return mask


def write_masks(root, image, mask, suffix=".png", value=255):
    plates = []
    for seed, label in enumerate(("crack", "poke")):
        for plate in make_plates(3, seed, [label]):
            plate.name = plate.stem + suffix
            put(root / image.format(label, plate.name), plate.frame)
            put(root / mask.format(label, plate.stem), mask_of(plate, value))
            plates.append(plate)
    return plates


@pytest.mark.parametrize(
    ("image", "mask", "suffix", "value"),
    [
        ("test/{}/{}", "ground_truth/{}/{}_mask.png", ".png", 255),
        ("{}/Imgs/{}", "{}/Imgs/{}.png", ".jpg", 255),
        ("{}/{}", "{}/{}_mask.png", ".png", 255),
        ("{}/images/{}", "{}/masks/{}.png", ".bmp", 1),
    ],
)
def test_each_patch_of_a_mask_is_a_box_of_the_folders_class(root, image, mask, suffix, value):
    plates = write_masks(root, image, mask, suffix, value)
    assert Prepared(root).holds(plates)


def test_mvtec_good_parts_need_no_mask_but_defects_do(root):
    plates = write_masks(root, "test/{}/{}", "ground_truth/{}/{}_mask.png")
    put(root / "train/good/plate_0.png", surface(99))
    put(root / "test/poke/plate_9.png", surface(98))
    prepared = Prepared(root)
    assert prepared.holds([*plates, Plate("plate_0.png", None, [])])
    assert "plate_9.png" in prepared.told(Kind.LEFT_OUT)
    assert "no defects in train" in prepared.told(Kind.SPLIT_REMADE)
    assert not prepared.told(Kind.NO_LABEL)


def test_a_soft_edge_adds_no_size_and_no_specks(root):
    plates = write_masks(root, "{}/{}", "{}/{}_mask.png")
    plates[0].boxes = [("crack", 10, 10, 30, 30)]
    soft = cv2.GaussianBlur(mask_of(plates[0]), (5, 5), 1)
    soft[50, 80] = 3
    put(root / "crack/plate_0_mask.png", soft)
    assert Prepared(root).holds(plates)


def test_masks_beside_other_labels_are_not_parts(root, plates):
    write_voc(root, plates)
    put(root / "SegmentationClass/plate_0.png", mask_of(plates[0]))
    put(root / "SegmentationClass/gone.png", mask_of(plates[1]))
    assert Prepared(root).holds(plates)


@pytest.mark.parametrize(
    "content",
    [b"damaged", surface(0), np.eye(9, dtype=np.uint8)],
    ids=["damaged", "photo", "small"],
)
def test_a_mask_that_cannot_be_used_is_refused(root, content):
    write_masks(root, "{}/{}", "{}/{}_mask.png")
    put(root / "crack/plate_0_mask.png", content)
    assert "plate_0_mask.png" in refusal(root)
