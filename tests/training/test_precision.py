import numpy as np
import pytest

from flawline.runtime.engine import Outputs
from flawline.training.precision import NUDGES_XY, choose_precision, run_nudged

LIMIT = 0.005


@pytest.mark.parametrize(
    ("speed_up", "loss", "expected"), [(2, 0.004, "int8"), (2, 0.006, "fp32"), (1, -0.01, "fp32")]
)
def test_int8_must_be_faster_and_nearly_as_accurate(speed_up, loss, expected):
    assert choose_precision(speed_up, [loss], LIMIT)[0] == expected


@pytest.mark.parametrize(("true_loss", "right"), [(0, "int8"), (0.01, "fp32")])
def test_the_chance_in_one_look_seldom_decides(true_loss, right):
    trials = np.random.default_rng(0).normal(true_loss, 0.007, (500, 1 + len(NUDGES_XY))).tolist()

    def wrong(looks):
        return np.mean([choose_precision(2, own[:looks], LIMIT)[0] != right for own in trials])

    assert wrong(1) > 0.2
    assert wrong(None) < 0.03


@pytest.mark.parametrize(("speed_up", "loss", "looks"), [(2, 0, 3), (2, 0.1, 3), (1, 0, 0)])
def test_a_plain_case_takes_few_looks(speed_up, loss, looks):
    losses = iter([loss] * 16)
    choose_precision(speed_up, losses, LIMIT)
    assert 16 - len(list(losses)) == looks


@pytest.mark.parametrize("nudge_xy", NUDGES_XY)
def test_a_nudge_moves_the_view_but_not_its_boxes(nudge_xy):
    view, shown = np.zeros((32, 48, 1), np.uint8), []
    view[5:9, 20:30] = 255

    def engine(seen):
        shown.append(seen)
        ys, xs, _ = seen.nonzero()
        return Outputs(np.float32([[xs.min(), ys.min(), xs.max(), ys.max()]]), np.ones((1, 1)))

    assert run_nudged(engine, nudge_xy, view).xyxy.tolist() == [[20, 5, 29, 8]]
    assert shown[0].shape == view.shape
    assert not np.array_equal(shown[0], view)
