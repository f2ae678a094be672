import numpy as np
import pytest

from flawline.core.errors import FlawlineError
from flawline.core.images import read_image
from flawline.core.yaml_file import read_yaml
from flawline.data.tablets import TabletLine
from flawline.steps.sample import sample

DAYS = {"train": {1, 2, 3, 4, 5, 6}, "val": {7, 8}, "test": {9, 10}}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    out = tmp_path_factory.mktemp("sample")
    sample(out, images=16)
    return out


def pictures(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*.jpg")}


def test_each_split_has_its_own_days_and_every_class(small):
    config = read_yaml(small / "data.yaml")
    assert config["names"] == {0: "good", 1: "crack", 2: "contamination"}
    assert len(pictures(small)) == 16
    for split, days in DAYS.items():
        paths = list((small / config[split]).iterdir())
        assert {int(path.name[4:6]) for path in paths} == days
        assert {read_image(path).shape for path in paths} == {(300, 632, 3)}
        labels = [np.loadtxt(small / "labels" / split / f"{p.stem}.txt", ndmin=2) for p in paths]
        assert set(np.vstack(labels)[:, 0]) == {0, 1, 2}
        assert all(len(rows) == 1 for rows in labels if 0 in rows[:, 0])


def test_a_good_box_fits_the_whole_tablet(small):
    for path in small.rglob("*.jpg"):
        label = small / "labels" / path.parent.name / f"{path.stem}.txt"
        number, *box = np.loadtxt(label, ndmin=2)[0]
        if number == 0:
            bright = np.median(read_image(path), axis=2) > 90
            xs, ys = (np.flatnonzero(bright.sum(axis) > 12) for axis in (0, 1))
            seen = [xs.mean(), ys.mean(), len(xs), len(ys)]
            # The threshold can miss the 10 px bevel on the shaded side.
            assert np.multiply(box, [632, 300, 632, 300]) == pytest.approx(seen, abs=10)


def test_a_frame_depends_only_on_seed_and_index(small, tmp_path):
    sample(tmp_path / "same", images=3)
    sample(tmp_path / "other", images=1, seed=1)
    assert pictures(tmp_path / "same").items() <= pictures(small).items()
    assert not pictures(tmp_path / "other").items() & pictures(small).items()
    assert all(pictures(tmp_path / "same" / "images" / split) for split in DAYS)


@pytest.mark.parametrize(
    "kinds", [["crack"], ["contamination"], ["chip"], ["crack", "contamination"]]
)
def test_boxes_enclose_visible_defects_tightly(kinds):
    line = TabletLine(seed=2)
    for index in range(10):
        shot = line.shoot(index, day=index, defects=kinds)
        change = np.abs(shot.frame.astype(int) - line.shoot(index, day=index).frame).max(axis=2)
        assert [label for label, _ in shot.labels] == kinds
        for _, (x1, y1, x2, y2) in shot.labels:
            inside = change[y1:y2, x1:x2]
            assert inside.max() > 30
            assert all(
                edge.any() for edge in (inside[:2], inside[-2:], inside.T[:2], inside.T[-2:])
            )
            inside[:] = 0
        assert not change.any()


@pytest.mark.parametrize(("option", "value"), [("images", 0), ("seed", -1), ("start", -1)])
def test_bad_options_are_refused(tmp_path, option, value):
    with pytest.raises(FlawlineError, match=f"--{option}"):
        sample(tmp_path / "out", **{option: value})
    assert not any(tmp_path.iterdir())


def test_a_drifted_line_is_the_same_line_changed(tmp_path):
    def made(drift, **options):
        sample(tmp_path / drift, drift=drift, **{"images": 2, "start": 1} | options)
        labels = sorted((tmp_path / drift / "labels").iterdir())
        frames = [read_image(tmp_path / drift / "images" / f"{p.stem}.jpg") for p in labels]
        return np.array(frames, float), np.vstack([np.loadtxt(p, ndmin=2) for p in labels])

    frames, labels = made("none")
    assert made("light")[0].mean() == pytest.approx(0.85 * frames.mean(), rel=0.01)
    moved, moved_labels = made("shift")
    assert np.abs(moved[:, 15:, 32:] - frames[:, :-15, :-32]).mean() < 3
    assert (moved_labels - labels)[0] == pytest.approx([0, 32 / 632, 15 / 300, 0, 0], abs=1e-5)
    assert 3 in made("new-defect", images=20)[1][:, 0]
    assert read_yaml(tmp_path / "new-defect/data.yaml")["names"][3] == "chip"
