"""Verdict lines made to order: real signals of generated tablets, and a made-up model's word."""

import json
from datetime import UTC, datetime, timedelta
from functools import cache

import cv2
import numpy as np

from flawline.core.params import MonitorParams
from flawline.data.tablet_drift import Production
from flawline.monitoring.comparison import Comparison, judge
from flawline.monitoring.lines import parse_line, to_frames
from flawline.runtime.signals import measure

START = datetime(2026, 3, 2, 6, tzinfo=UTC)
POOL = 240
WIDTH = 16
LOOKS = {"good": 0, "crack": 1, "stain": 2, "chip": 3}


@cache
def tablets(drift="none"):
    line = Production(0, drift)
    return [line.shoot(i, 1 + i % 10).frame for i in range(POOL if drift == "none" else POOL // 2)]


@cache
def pictures(drift="none", spoil=None):
    """Return the signals of two halves of a pool; a drifted one has only the half for windows."""
    frames = tablets(drift)
    if spoil:
        frames = [spoil(frame) for frame in frames[: POOL // 2]]
    return [measure(frame, None, None) for frame in frames]


def dim(frame):
    return cv2.convertScaleAbs(frame, alpha=0.85)


@cache
def _flat():
    return np.zeros((1, 1), np.uint8)


def lines(count, signals=None, *, seed=0, start=0, kinds=None, **fields):
    """`kinds` maps (what a part has, what the model calls it) to a share; the rest are good."""
    rng = np.random.default_rng([seed, start])
    signals = signals or pictures()[POOL // 2 :]
    kinds = {("crack", "crack"): 0.02} if kinds is None else kinds
    choices, shares = [*kinds, ("good", "good")], [*kinds.values(), 1 - sum(kinds.values())]
    made = []
    for number, choice in enumerate(rng.choice(len(choices), count, p=shares), start):
        truth, called = choices[choice]
        embedding = rng.normal(3, 0.4, WIDTH)
        embedding[4 * LOOKS[truth] :][:4] += 4
        peaks = np.array([rng.uniform(0.8, 0.95) if called else 0.2, 0.01])
        model = measure(_flat(), peaks, embedding.astype(np.float32))
        reasons = {"good": "good part confirmed", None: "no good part confirmed"}
        found = {"label": called, "score": peaks[0], "box": [8, 4, 24, 12]}
        made.append(
            {
                "format": 1,
                "source": f"{truth}-{number}",
                "verdict": "pass" if called == "good" else "reject",
                "reason": reasons.get(called, f"defect: {called}"),
                "detections": [found] if called else [],
                "bundle": "first",
                "time": (START + timedelta(seconds=number)).isoformat(),
                "latency_ms": 1,
                "signals": model | signals[rng.integers(len(signals))],
                **({"sequence": number + 1} if "station" in fields else {}),
                **fields,
            }
        )
    return made


def text(verdicts):
    return "".join(json.dumps(line) + "\n" for line in verdicts).encode()


def write(path, verdicts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text(verdicts))
    return str(path)


def frames(verdicts):
    return to_frames([parse_line(json.dumps(line)) for line in verdicts])


def compare(window, baseline=None, **changes):
    params = MonitorParams(**changes)
    reference = None if baseline is None else frames(baseline)
    return judge("", Comparison.of(frames(window), reference, params), params)
