"""An exported graph on trial: its accuracy on `val`, and its speed beside the others."""

import time
from dataclasses import dataclass
from typing import Self

import numpy as np

from flawline.core.boxes import Floats
from flawline.core.images import Frame
from flawline.core.params import ExportParams
from flawline.runtime.bundle import Precision
from flawline.runtime.engine import Engine
from flawline.training.examples import Examples

TIMING_ROUNDS, FRAMES_PER_ROUND = 5, 8
# A smaller gain is within the noise of the timing.
LEAST_SPEED_UP = 1.05


@dataclass(frozen=True)
class Candidate:
    onnx: bytes
    engine: Engine
    map50: float
    best_scores: Floats
    """frames × classes"""

    @classmethod
    def measure(cls, onnx: bytes, val: Examples) -> Self:
        engine = Engine(onnx)
        detections = val.detections(engine)
        best_scores = np.zeros((len(val), len(val.split.classes)), np.float32)
        for row, found in zip(best_scores, detections, strict=True):
            np.maximum.at(row, found.classes, found.scores)
        return cls(onnx, engine, val.accuracy(detections).map50 or 0, best_scores)


def median_latencies_ms(
    candidates: dict[Precision, Candidate], view: Frame
) -> dict[Precision, float]:
    """Time the graphs in turns, so that a busy spell slows them alike."""
    times: dict[Precision, list[float]] = {name: [] for name in candidates}
    for _ in range(TIMING_ROUNDS):
        for name, candidate in candidates.items():
            # The other session's threads spin for a moment after their last frame.
            time.sleep(0.05)
            for _ in range(FRAMES_PER_ROUND):
                started = time.perf_counter()
                candidate.engine(view)
                times[name].append(1000 * (time.perf_counter() - started))
    return {name: round(float(np.median(own)), 3) for name, own in times.items()}


def choose_precision(
    params: ExportParams, map50: dict[Precision, float], latency_ms: dict[Precision, float]
) -> tuple[Precision, str]:
    """Return the precision to ship, and why."""
    if params.precision != "auto":
        return params.precision, "export.precision asks for it"
    loss, speed_up = map50["fp32"] - map50["int8"], latency_ms["fp32"] / latency_ms["int8"]
    reason = (
        f"INT8 runs at {speed_up:.2f}× the speed and moves val mAP50 by {-100 * loss:+.1f} points"
    )
    worthwhile = speed_up >= LEAST_SPEED_UP and loss <= params.max_int8_loss
    return "int8" if worthwhile else "fp32", reason
