"""An exported graph on trial: its accuracy on `val`, and its speed beside the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flawline.core.boxes import Floats
from flawline.core.params import ExportParams
from flawline.runtime.bundle import Precision
from flawline.runtime.engine import Engine, installed_engines, start_engine
from flawline.runtime.engine_choice import fastest
from flawline.training.examples import Examples

# Lines have no GPU as a rule, whatever the machine that trains has.
CPU_ENGINES = ("onnxruntime", "openvino")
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
        engines = [start_engine(name, onnx) for name in installed_engines() if name in CPU_ENGINES]
        engine = fastest(engines, val.letterbox.views(val[0].pixels)[0])
        detections = val.detections(lambda views: map(engine, views))
        best_scores = np.zeros((len(val), len(val.split.classes)), np.float32)
        for row, found in zip(best_scores, detections, strict=True):
            np.maximum.at(row, found.classes, found.scores)
        return cls(onnx, engine, val.accuracy(detections).map50 or 0, best_scores)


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
