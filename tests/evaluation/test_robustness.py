import json
from pathlib import Path

import numpy as np
import pytest
from builders import make_dataset, make_split

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.evaluation import robustness
from flawline.evaluation.degradations import DEGRADATIONS, Degradation
from flawline.evaluation.evidence import Evidence
from flawline.evaluation.robustness import measure_robustness, robustness_sample

SEEDS = [f"image-{number}" for number in range(40)]


def point_spread(name, seed):
    """Return the weight, centre and covariance of what a degradation makes of one bright pixel."""
    point = np.zeros((61, 61), np.float32)
    point[30, 30] = 1
    spread = DEGRADATIONS[name](point, seed)[0].ravel().clip(0)
    places = np.mgrid[-30:31, -30:31].reshape(2, -1)
    return spread.sum(), places @ spread, np.cov(places, aweights=spread, ddof=0)


@pytest.mark.parametrize("length", [10, 15, 20])
def test_motion_blur_is_a_centred_line_of_its_length_at_any_angle(length):
    leanings = set()
    for seed in SEEDS:
        weight, centre, covariance = point_spread(f"motion_{length}", seed)
        across, along = np.linalg.eigvalsh(covariance)
        assert (weight, *centre) == pytest.approx((1, 0, 0), abs=1e-3)
        assert (12 * along) ** 0.5 == pytest.approx(length, abs=0.6)
        assert across < 0.2
        leanings.add((covariance[0, 1] > 0, covariance[0, 0] > covariance[1, 1]))
    assert len(leanings) == 4


@pytest.mark.parametrize(("radius", "sigma"), [(3, 1.4), (8, 2.9)])
def test_gaussian_blur_has_its_width(radius, sigma):
    _, _, covariance = point_spread(f"blur_{radius}", "a")
    assert np.diag(covariance) ** 0.5 == pytest.approx(sigma, rel=0.05)


@pytest.mark.parametrize(("name", "variance"), [("noise_mild", 0.005), ("noise_severe", 0.01)])
def test_noise_has_its_variance_in_each_channel_apart(name, variance):
    noisy, _ = DEGRADATIONS[name](np.full((200, 200, 3), 128, np.uint8), "a")
    noise = (noisy.reshape(-1, 3).T - 128.0) / 255
    assert noise.mean() == pytest.approx(0, abs=1e-3)
    assert np.cov(noise) == pytest.approx(variance * np.eye(3), abs=3e-4)


def test_a_shift_moves_the_picture_as_far_as_it_says():
    picture = np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8)
    for seed in SEEDS:
        moved, (dx, dy) = DEGRADATIONS["shift"](picture, seed)
        assert {abs(dx), abs(dy)} <= {1, 2, 3}
        assert (moved == np.pad(picture, 3, "edge")[3 - dy :, 3 - dx :][:20, :30]).all()


def test_exposure_scales_and_saturates():
    levels = np.array([[0, 100, 250]], np.uint8)
    assert DEGRADATIONS["darker"](levels, "a")[0].tolist() == [[0, 70, 175]]
    assert DEGRADATIONS["brighter"](levels, "a")[0].tolist() == [[0, 130, 255]]


@pytest.mark.parametrize("name", DEGRADATIONS)
@pytest.mark.parametrize("shape", [(40, 50), (40, 50, 3), (1, 2)])
def test_every_model_sees_the_same_pixels_and_the_frame_is_left_alone(name, shape):
    picture = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    picture.flags.writeable = False
    first, second = (DEGRADATIONS[name](picture, "hash")[0] for _ in range(2))
    assert (first.shape, first.dtype) == (shape, np.uint8)
    assert (first == second).all()


@pytest.mark.parametrize(
    ("images", "size_wh", "used"),
    [(180, (200, 200), 180), (400, (632, 300), 200), (400, (2000, 1000), 100)],
)
def test_the_sample_is_capped_and_keeps_the_share_of_good_parts(images, size_wh, used):
    split = make_split([[], [(0, 0, 0, 8, 8)]] * (images // 2), size_wh=size_wh)
    sample = robustness_sample(split)
    assert (len(sample.images), len(sample.annotations)) == (used, used // 2)


def test_true_boxes_follow_a_shift(bundle, dataset, monkeypatch):
    one_cell_right = Degradation("", lambda frame, _: (np.roll(frame, 8, axis=1), (8, 0)))
    only = {"clean": DEGRADATIONS["clean"], "moved": one_cell_right}
    monkeypatch.setattr(robustness, "DEGRADATIONS", only)
    found = measure_robustness(Inspector.load(bundle), dataset, read_split(dataset, "test"))
    # Spots move by a whole box; the good marks, at the right edge, leave the frame.
    assert found["moved"].map50 == 1


def test_evaluate_gives_map_and_changed_verdicts_for_each_degradation(flawline, bundle):
    data = make_dataset(Path("data"), parts=12)
    flawline("evaluate", bundle, "--data", data, "--out", "evidence")
    metrics = json.loads(Path("evidence/metrics.json").read_bytes())
    rows = metrics["robustness"]
    assert list(rows) == list(DEGRADATIONS)
    assert (rows["clean"]["map50"], rows["clean"]["changed_verdicts"]) == (metrics["map50"], 0)
    assert rows["darker"]["changed_verdicts"] == 0
    # Brighter, the grain of 128 rises to 166, a spot of 0.38, so every good part is scrapped.
    brighter = rows["brighter"]
    assert (brighter["changed_verdicts"], brighter["false_reject_rate"]) == (0.5, 1)
    assert 0 < rows["shift"]["map50"] < 1
    assert Evidence.read(Path("evidence")).metrics.model_dump(mode="json") == metrics

    trial = json.loads(Path("evidence/trial.json").read_bytes())
    older = {key: value for key, value in trial.items() if "robustness" not in key}
    Path("evidence/trial.json").write_text(json.dumps(older))
    assert Evidence.read(Path("evidence")).metrics.robustness == {}


def test_robustness_can_be_skipped(bundle, dataset):
    test = read_split(dataset, "test")
    evidence = Evidence.gather(Inspector.load(bundle), dataset, test, robustness=False)
    assert (evidence.metrics.map50, evidence.metrics.robustness) == (1, {})
