import cv2
import numpy as np
import pytest
from monitoring.logs import POOL, compare, dim, frames, lines, pictures, tablets

from flawline.monitoring.changes import Strictness, has_risen, level_change
from flawline.monitoring.lots import frames_per_part, wander
from flawline.monitoring.novelty import separation
from flawline.runtime.signals import measure


@pytest.fixture(scope="module")
def baseline():
    return lines(1000)


def window(signals=None, count=200, **options):
    return lines(count, signals or pictures()[: POOL // 2], start=5000, **options)


def cast(frame):
    return cv2.transform(frame, np.diag([0.88, 1, 1.1]))


def smudged(frame):
    frame = frame.copy()
    frame[:90, 530:] //= 2
    return frame


@pytest.mark.parametrize("count", [100, 200, 3000])
def test_an_unchanged_line_is_quiet(baseline, count):
    result = compare(window(count=count), baseline)
    assert (result.drift, result.reasons()) == (False, [])


@pytest.mark.parametrize(
    ("drift", "spoil", "cause", "signal"),
    [
        ("none", dim, "camera", "bright level"),
        ("none", cast, "camera", "bright red"),
        ("none", smudged, "camera", "layout"),
        ("focus", None, "camera", "sharpness across"),
        ("noise", None, "camera", "noise"),
        ("shift", None, "camera", "position down"),
        ("colour", None, "product", "bright red"),
    ],
)
def test_a_changed_picture_has_its_cause_whatever_the_model_says(
    baseline, drift, spoil, cause, signal
):
    upset = {("good", "crack"): 0.3, ("good", None): 0.2}
    result = compare(window(pictures(drift, spoil), kinds=upset), baseline)
    assert result.causes == [cause]
    assert signal in [finding.signal for finding in result.findings if not finding.secondary]


def test_a_dark_part_on_a_bright_belt_is_still_the_part():
    def negatives(shots):
        return [measure(~frame, None, None) for frame in shots]

    usual = lines(300, negatives(tablets()[POOL // 2 :]))
    assert compare(window(negatives(tablets("colour"))), usual).causes == ["product"]


@pytest.mark.parametrize(
    ("kinds", "cause", "signal"),
    [
        ({("crack", "crack"): 0.15}, "process", "defects"),
        ({("stain", "stain"): 0.15}, "process", "defects"),
        ({("crack", "crack"): 0.3, ("crack", None): 0.015}, "process", "defects"),
        ({("chip", "crack"): 0.2}, "product", "defect kinds"),
        ({("chip", "good"): 0.2}, "product", "unfamiliar"),
        ({("chip", None): 0.2}, "product", "unconfirmed"),
    ],
)
def test_known_defects_are_told_from_new_ones(baseline, kinds, cause, signal):
    result = compare(window(kinds=kinds), baseline)
    assert result.causes == [cause]
    assert result.findings[0].signal == signal


@pytest.mark.parametrize("lot", [0, 5])
def test_steady_defects_among_varied_good_parts_are_no_new_kind(lot):
    rng = np.random.default_rng(0)

    def chance(change):
        passes = rng.normal(0, 10, (65, 20)), rng.normal(lot, 10, (65, 20))
        defects = rng.normal(50, 1, (12, 20)), rng.normal(50 + lot + change, 1, (12, 20))
        return separation([defects], passes, may_shift=True)[1]

    assert np.mean([chance(0) < 0.05 for _ in range(100)]) <= 0.1
    assert chance(-10) < 0.001


def test_a_dead_lamp_is_a_camera_fault(baseline):
    blank = window(verdict="reject", reason="cannot be judged: the frame is blank")
    assert [finding.signal for finding in compare(blank, baseline).findings] == ["unjudged"]


def test_a_fresh_fault_shows_before_it_fills_the_window(baseline):
    result = compare([*baseline, *lines(1800, start=1000), *window(pictures("none", dim))])
    assert (result.causes, result.window.frames) == (["camera"], 200)


@pytest.mark.parametrize(("before", "now"), [(99, 500), (500, 99), (0, 500), (500, 0)])
def test_too_few_frames_are_no_guess(baseline, before, now):
    result = compare(window(pictures("none", dim), now), baseline[:before])
    assert result.drift is None
    assert "too few frames" in result.reasons()[0]


def test_tolerance_scales_what_matters(baseline):
    assert compare(window(pictures("none", dim)), baseline, tolerance=2).drift is False


def test_a_new_bundle_resets_only_what_depends_on_the_model(baseline):
    strict = {"bundle": "second", "kinds": {("chip", "crack"): 0.3}}
    for count in (50, 400):
        assert compare([*baseline, *window(count=count, **strict)]).drift is False
    assert compare(window(pictures("none", dim), **strict), baseline).causes == ["camera"]
    later = lines(400, start=6000, bundle="second", kinds={("chip", "crack"): 0.7})
    assert compare([*baseline, *window(count=400, **strict), *later]).causes == ["process"]


def test_lines_without_signals_or_an_embedding_still_have_rates(baseline):
    def without(verdicts, *names):
        return [
            line | {"signals": {k: v for k, v in line["signals"].items() if k not in names}}
            for line in verdicts
        ]

    worse = window(kinds={("crack", "crack"): 0.2})
    for names in (["embedding"], list(baseline[0]["signals"])):
        assert compare(without(worse, *names), without(baseline, *names)).causes == ["process"]
        quiet = compare(without(window(), *names), without(baseline, *names))
        assert quiet.drift is False
    assert "signals" in quiet.notes[0]


def in_lots(rng, lots, size, spread):
    return np.repeat(rng.normal(0, spread, (lots, 6)), size, 0) + rng.normal(0, 1, (lots * size, 6))


@pytest.mark.parametrize(("size", "lots"), [(20, 10), (100, 1), (100, 4), (100, 20)])
def test_wander_is_about_the_error_that_lots_really_add(size, lots):
    rng = np.random.default_rng(0)
    pairs = [(in_lots(rng, 30, size, 2), in_lots(rng, lots, size, 2)) for _ in range(20)]
    ratio = np.mean([wander(*pair) for pair in pairs]) / (2 * np.sqrt(1 / 30 + 1 / lots))
    assert 0.75 < ratio < 1.35


def test_many_frames_of_one_part_count_once(baseline):
    def repeated(verdicts):
        return [line for line in verdicts for _ in range(6)]

    assert frames_per_part(frames(baseline)["centre"]) == 1
    assert frames_per_part(frames(repeated(baseline[:200]))["centre"]) in (5, 6, 7)
    unlucky = window(count=40, kinds={})
    unlucky[::10] = window(count=4, kinds={("crack", "crack"): 1})
    assert compare(repeated(unlucky), repeated(baseline[:200])).drift is False
    assert compare(repeated(window(pictures("focus"), 40)), repeated(baseline[:200])).drift


def test_independent_frames_do_not_wander():
    rng = np.random.default_rng(0)
    assert np.mean([wander(*rng.normal(size=(2, 500, 6))) > 0 for _ in range(50)]) < 0.01


def test_chance_alone_alarms_no_more_often_than_alpha():
    rng, strictness = np.random.default_rng(0), Strictness(alpha=0.05, tolerance=1e-6)
    levels = [level_change(*rng.lognormal(size=(2, 200)), 1, 0, strictness) for _ in range(300)]
    rates = [has_risen(*rng.random((2, 200)) < 0.2, 1, strictness) for _ in range(300)]
    assert 0 < np.mean([bool(change) for change in levels]) < 0.06
    assert 0 < np.mean(rates) < 0.06


def test_a_significant_change_that_is_small_is_none():
    rng = np.random.default_rng(0)
    before, now = rng.normal(0, 0.01, 20_000), rng.normal(0.05, 0.01, 20_000)
    assert not level_change(before, now, 0.1, 0, Strictness(0.01, 1))
    assert level_change(before, now, 0.04, 0, Strictness(0.01, 1)).size == pytest.approx(0.05, 0.01)
