import numpy as np
import pytest
from builders import frame, make_bundle

from flawline import Inspector
from flawline.runtime.blank import Featureless
from flawline.runtime.bundle import Thresholds


def noise(mean, spread, seed=0, shape=(160, 320, 3)):
    return np.random.default_rng(seed).normal(mean, spread, shape).clip(0, 255).astype(np.uint8)


def part(seed):
    pixels = noise(60, 3, seed)
    pixels[40:120, 100:220] += 100
    return pixels


@pytest.mark.parametrize("seed", range(20))
def test_noise_of_any_strength_is_blank_where_good_parts_have_a_shape(seed):
    rule = Featureless.learn(map(part, range(3)), has_good_parts=True)
    mean, spread = np.random.default_rng(seed).uniform((0, 1), (255, 40))
    assert rule.fits(noise(mean, spread, seed))
    assert not rule.fits(part(seed) // 2)


@pytest.mark.parametrize(
    ("val", "has_good_parts"), [([part(0)], False), ([part(0), noise(100, 5)], True)]
)
def test_a_plain_surface_is_blank_only_in_the_dark(val, has_good_parts):
    rule = Featureless.learn(val, has_good_parts)
    assert not rule.fits(noise(90, 5, seed=1))
    assert rule.fits(noise(20, 8))


def test_a_covered_lens_is_rejected_though_the_model_finds_nothing(tmp_path):
    rule = Featureless.learn([frame(spot=60), frame()], has_good_parts=True)
    thresholds = Thresholds(defect=0.3, confirm=None)
    inspector = Inspector.load(
        make_bundle(tmp_path, good_classes=[], thresholds=thresholds, featureless=rule)
    )
    assert inspector.inspect(frame()).verdict == "pass"
    assert inspector.inspect(noise(20, 8, shape=(64, 64))).reason.endswith("blank")
