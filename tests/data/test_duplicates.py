from dataclasses import replace

import cv2
import numpy as np
import pytest
from data.plates import Prepared, make_plates, write_yolo, write_yolo_splits

from flawline.data import neighbours
from flawline.data.findings import Kind

SIZE_WH = (200, 160)


def parts_of(prepared):
    return len({image.part for image in prepared.images.values()})


def test_a_copy_is_dropped(root, plates):
    write_yolo(root, [*plates, replace(plates[0], name="twin.png")])
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert "twin.png" in prepared.told(Kind.DUPLICATE)
    assert len(list((prepared.folder / "images").iterdir())) == len(plates)


def test_copies_whose_labels_disagree_lose_no_defect(root, plates):
    redrawn = replace(plates[0], name="redrawn.png", boxes=[("pit", 70, 40, 90, 60)])
    write_yolo(root, [*plates, redrawn, replace(plates[1], name="bare.png", boxes=[])])
    prepared = Prepared(root)
    assert prepared.holds([*plates, redrawn])
    assert parts_of(prepared) == len(plates)
    assert len(prepared.told(Kind.LABELS_DISAGREE).splitlines()) == 2


@pytest.mark.parametrize(
    ("name", "retake"),
    [
        ("same.png", lambda frame: frame),
        ("compressed.jpg", lambda frame: frame),
        ("darker.png", lambda frame: frame // 2),
        ("cropped.png", lambda frame: frame[5:, 7:]),
        ("larger.png", lambda frame: cv2.resize(frame, None, fx=2, fy=2)),
    ],
)
def test_a_leak_costs_the_training_side_its_frame(root, name, retake):
    plates = make_plates(8, size_wh=SIZE_WH)
    leak = replace(plates[-1], name=name, frame=retake(plates[-1].frame))
    write_yolo_splits(root, train=[*plates[:4], leak], val=plates[4:6], test=plates[6:])
    prepared = Prepared(root)
    assert prepared.holds(plates)
    assert name in prepared.told(Kind.LEAK)


def test_exposures_of_one_part_stay_together(root):
    frames = [
        replace(
            plate,
            name=f"{n}_{plate.name}",
            frame=cv2.convertScaleAbs(plate.frame[n:, 2 * n :], alpha=gain),
        )
        for plate in make_plates(12, size_wh=SIZE_WH)
        for n, gain in enumerate((0.5, 1, 1.6))
    ]
    write_yolo(root, frames)
    prepared = Prepared(root)
    assert len(prepared.images) == 36
    assert parts_of(prepared) == 12
    assert len({(source[-6:], split) for source, split in prepared.splits.items()}) == 12


@pytest.mark.parametrize("centre_xy", [(100, 80), (30, 30)])
def test_alike_parts_in_one_fixture_stay_apart(root, centre_xy):
    plates = make_plates(40, size_wh=SIZE_WH)
    fixture, rng = plates[0].frame, np.random.default_rng(0)
    seat = cv2.circle(np.zeros_like(fixture), centre_xy, 28, 1, -1).astype(bool)
    for plate in plates:
        plate.frame = np.where(seat, rng.normal(200, 8, seat.shape), fixture).astype(np.uint8)
    write_yolo(root, plates)
    assert parts_of(Prepared(root)) == 40


def test_a_large_set_finds_nearly_all_close_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "_LEAF", 128)
    rng = np.random.default_rng(0)
    bits = rng.random((500, 1024)) < 0.5
    codes = np.packbits(np.vstack([bits, bits ^ (rng.random(bits.shape) < 0.03)]), axis=1)
    indices, distances = neighbours.nearest(codes, 5)
    assert np.mean(indices[:500, 0] == np.arange(500, 1000)) > 0.9
    assert np.array_equal(distances, np.bitwise_count(codes[:, None] ^ codes[indices]).sum(2))
    assert all(len({row, *others}) == 6 for row, others in enumerate(indices))
