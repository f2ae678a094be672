import numpy as np
from builders import make_split

from flawline.core.params import GateParams
from flawline.evaluation.thresholds import choose_thresholds

SPOT = [(0, 1, 1, 5, 5)]


def choose(defective, good, **limits):
    split = make_split([SPOT] * len(defective) + [[]] * len(good), ["spot"])
    scores = np.array([*defective, *good], np.float32)[:, None]
    return choose_thresholds(split, scores, GateParams(**limits)).defect


def test_a_clean_gap_is_split_in_the_middle():
    assert 0.45 < choose([0.8] * 100, [0.2] * 100) < 0.55


def test_overlapping_scores_leave_room_under_both_limits():
    defective, good = np.linspace(0.4, 1, 300), np.linspace(0, 0.45, 300)
    threshold = choose(defective, good)
    assert (defective < threshold).mean() < 0.07
    assert (good >= threshold).mean() < 0.07
    assert choose(defective, good, max_escape_rate=0.02, max_false_reject_rate=0.2) < threshold


def test_escapes_come_first_where_both_limits_cannot_be_met():
    defective, good = np.linspace(0.1, 1, 300), np.linspace(0, 0.8, 300)
    assert 0 < (defective < choose(defective, good)).mean() < 0.05


def test_without_good_parts_the_threshold_leaves_room_for_escapes():
    defective = np.linspace(0.05, 0.9, 200)
    assert 0 < (defective < choose(defective, [])).mean() < 0.03
    assert 0.2 < choose([0.9] * 200, []) <= 0.25


def test_a_good_class_catches_what_the_defect_class_misses():
    split = make_split([SPOT] * 60 + [[(1, 1, 1, 5, 5)]] * 60)
    scores = np.array([[0, 0.3]] * 60 + [[0, 0.9]] * 60, np.float32)
    assert 0.5 < choose_thresholds(split, scores, GateParams()).confirm < 0.8
