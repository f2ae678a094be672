import json

import cv2
import msgspec
import numpy as np
import pytest

from flawline.monitoring.lines import Measured
from flawline.runtime.signals import measure


def disc(centre=(80, 60), bgr=(120, 160, 200)):
    return cv2.circle(np.full((128, 256, 3), 40, np.uint8), centre, 40, bgr, -1)


def of(frame):
    return measure(frame, None, None)


def test_part_and_background_are_told_apart():
    signals = of(disc())
    assert (signals["bright"], signals["dark"]) == ([120, 160, 200], [40, 40, 40])
    assert signals["area"] == pytest.approx(np.pi * 40**2 / 128 / 256, abs=0.01)
    assert signals["centre"] == pytest.approx([80 / 256, 60 / 128], abs=0.01)


def test_sharpness_follows_blur_but_neither_light_nor_noise():
    sharp = of(disc())
    noise = np.random.default_rng(0).normal(0, 4, disc().shape)
    noisy = of((disc() + noise).round().astype(np.uint8))
    for same in (noisy, of(disc() // 2)):
        assert same["sharpness"] == pytest.approx(sharp["sharpness"], rel=0.1)
    assert noisy["noise"] > sharp["noise"] + 2
    blurred = of(cv2.GaussianBlur(disc(), (0, 0), 2))
    assert (np.divide(blurred["sharpness"], sharp["sharpness"]) < 0.7).all()


def test_any_frame_gives_signals_that_the_monitor_reads():
    rng = np.random.default_rng(0)
    for _ in range(200):
        shape = (
            *rng.choice([1, 2, 14, 15, 16, 33, 700], 2),
            *[(), (1,), (3,), (4,)][rng.integers(4)],
        )
        low = rng.integers(256)
        frame = rng.integers(low, rng.choice([low + 1, 256]), shape, np.uint8)[::-1]
        embedding = np.float32([-0.3, 0, 4, 1e6])
        signals = measure(frame, np.float32([0.12345, 1]), embedding)
        read = msgspec.json.decode(json.dumps(signals, allow_nan=False), type=Measured)
        assert read.peaks == (0.123, 1)
        assert list(read.embedding) == [22, 0, 80, 255]
