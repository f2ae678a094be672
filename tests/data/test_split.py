from collections import Counter
from itertools import product

import numpy as np
import pytest
from data.plates import (
    Prepared,
    make_plates,
    put,
    refusal,
    write_voc,
    write_yolo,
    write_yolo_splits,
)

from flawline.core.params import DataParams
from flawline.data.examples import Example
from flawline.data.findings import Kind
from flawline.data.labels import Box
from flawline.data.split import complete_split

DEFECTS = ["common", "usual", "rare"]


def sides(prepared):
    """Return the split of plate 0, plate 1 and so on."""
    numbers = {int(source.rpartition("_")[2][:-4]): s for source, s in prepared.splits.items()}
    return [numbers[number] for number in sorted(numbers)]


GIVEN = ["train", "train", "val", "val", "test", "test"]


def test_a_split_in_roboflows_folders_is_kept(root, plates):
    for n, folder in enumerate(("train", "valid", "test")):
        write_yolo(root, plates[2 * n : 2 * n + 2], f"{folder}/images", f"{folder}/labels")
    assert sides(Prepared(root)) == GIVEN


def test_a_split_in_data_yaml_is_kept_though_its_paths_are_stale(root, plates):
    write_yolo_splits(root, mon=plates[:1], tue=plates[1:2], wed=plates[2:4], thu=plates[4:])
    put(root / "held.txt", "C:\\old\\thu\\plate_4.png\n./images/thu/plate_5.png")
    description = "train: [images/mon, ../images/tue]\nval: /old/images/wed\ntest: held.txt\n"
    put(root / "data.yaml", description)
    assert sides(Prepared(root)) == GIVEN


def test_a_split_in_voc_lists_is_kept(root, plates):
    write_voc(root, plates)
    lists = {"train": "01", "val": "23", "test": "45", "trainval": "0123", "pit_test": "0"}
    for name, numbers in lists.items():
        put(root / f"ImageSets/Main/{name}.txt", "".join(f"plate_{n}\n" for n in numbers))
    assert sides(Prepared(root)) == GIVEN


@pytest.mark.parametrize(("given", "carved"), [("val", "test"), ("test", "val")])
def test_a_missing_split_is_carved_from_train(root, given, carved):
    plates = make_plates(12)
    write_yolo_splits(root, train=plates[:10], **{given: plates[10:]})
    found = sides(Prepared(root))
    assert set(found[:10]) == {"train", carved}
    assert found[10:] == [given] * 2


def test_a_split_that_validates_on_its_training_folder_is_remade(root, plates):
    write_yolo(root, plates)
    put(root / "data.yaml", "train: images\nval: images\n")
    prepared = Prepared(root)
    assert set(sides(prepared)) == set(GIVEN)
    assert prepared.told(Kind.SPLIT_REMADE)


def test_group_by_keeps_each_day_on_one_side(root):
    plates = make_plates(15)
    write_yolo_splits(root, **{f"day{n}": plates[n::5] for n in range(5)})
    assert "matches no image" in refusal(root, group_by="batch")
    prepared = Prepared(root, group_by=r"day\d")
    days = {(image.group, prepared.splits[source]) for source, image in prepared.images.items()}
    assert sorted(day for day, _ in days) == [f"day{n}" for n in range(5)]
    assert {split for _, split in days} == set(GIVEN)


def random_groups(seed, count):
    rng = np.random.default_rng(seed)
    labels = rng.choice([*DEFECTS, ""], count, p=(0.3, 0.17, 0.03, 0.5)).tolist()
    return [(f"{seed}/{n}", label, rng.integers(1, 5)) for n, label in enumerate(labels)]


def split(groups):
    examples = [
        Example("", "", None, [Box(label, 0, 0, 1, 1)] * bool(label), True, None, name, name)
        for name, label, size in groups
        for _ in range(size)
    ]
    complete_split(examples, DEFECTS, DataParams())
    return examples


@pytest.mark.parametrize("seed", range(10))
def test_a_made_split_is_grouped_stratified_and_stable(seed):
    groups = random_groups(seed, 550)
    before, after = split(groups[:500]), split(groups)
    assert len({(example.group, example.split) for example in before}) == 500
    for label in DEFECTS:
        counts = Counter(e.split for e in before if e.boxes and e.boxes[0].label == label)
        for name, share in (("val", 0.15), ("test", 0.2)):
            target = share * counts.total()
            assert 0 < counts[name] == pytest.approx(target, rel=0.25, abs=3)
    assert np.mean([a.split != b.split for a, b in zip(before, after, strict=False)]) <= 0.03
    shuffled = split(groups[499::-1])
    assert {e.group: e.split for e in shuffled} == {e.group: e.split for e in before}


def split_frames(names_by_part):
    """Split parts that are each named after their first frame, as `prepare` names them."""
    examples = [
        Example(name, name, None, [Box("common", 0, 0, 1, 1)], True, None, names[0], names[0])
        for names in names_by_part
        for name in names
    ]
    complete_split(examples, DEFECTS, DataParams())
    return {example.source: example.split for example in examples}


NAMINGS = {
    "counter": lambda part, frame: f"exp{frame}_num_{100_000 + 731 * part + 27 * frame}.jpg",
    "counter in steps of one": lambda part, frame: f"IMG_{6 * part + frame:05}.jpg",
    "time": lambda part, frame: f"2026-03-01T{part // 60:02}-{part % 60:02}-1{frame}.png",
    "part number": lambda part, frame: f"light{frame}/part{part}.png",
    "folder": lambda part, frame: f"{part:04x}/{frame}.png",
    "part and frame number": lambda part, frame: f"part{part}_{frame}.png",
}


@pytest.mark.parametrize("name", NAMINGS.values(), ids=NAMINGS)
def test_new_frames_of_known_parts_leave_the_old_ones_in_place(name):
    parts = [[name(part, frame) for frame in range(6)] for part in range(400)]
    rng = np.random.default_rng(0)
    before = split_frames([[n for n in names if rng.random() > 1 / 11] for names in parts])
    after = split_frames(parts)
    assert np.mean([after[frame] != side for frame, side in before.items()]) <= 0.03


@pytest.mark.parametrize("stem", ["front", "1920x1080", "2026-03-01", "\N{SUPERSCRIPT TWO}"])
def test_parts_whose_names_say_nothing_are_still_dealt_one_by_one(stem):
    folders = product("abcdefghijklmnopqrst", repeat=2)
    parts = [[f"{a}{b}/{stem}_{n}.png" for n in (1, 2)] for a, b in folders]
    assert split_frames(parts).items() > split_frames([names[:1] for names in parts]).items()


def test_however_few_the_groups_train_keeps_a_defect():
    for seed in range(200):
        examples = split([("first", "rare", 1), *random_groups(seed, 2 + seed % 8)])
        assert any(example.boxes for example in examples if example.split == "train")
        assert {example.split for example in examples} == set(GIVEN)
