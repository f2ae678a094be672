"""An exported graph on trial: its fastest engine, and what it finds on `val`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from flawline.core.boxes import Floats
from flawline.runtime.engine import Engine, installed_engines, start_engine
from flawline.runtime.engine_choice import fastest
from flawline.training.examples import Examples

# Lines have no GPU as a rule, whatever the machine that trains has.
CPU_ENGINES = ("onnxruntime", "openvino")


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
