"""Runs an exported model on ONNX Runtime."""

import numpy as np
import onnxruntime

from flawline.core.boxes import Detections, Floats
from flawline.core.errors import ImageError
from flawline.core.images import Frame
from flawline.core.progress import usable_cores
from flawline.runtime.letterbox import Letterbox, size_wh
from flawline.runtime.postprocess import select_detections

INPUT = "frame"
OUTPUTS = ["boxes", "scores"]
# These models are too small to gain from more.
MOST_DEFAULT_THREADS = 4


class Engine:
    """A model that maps one letterboxed uint8 frame to A×4 corners and A×classes scores."""

    def __init__(self, model: bytes, letterbox: Letterbox, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(usable_cores(), MOST_DEFAULT_THREADS)
        options.log_severity_level = 3
        self.letterbox = letterbox
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def run(self, scaled: Frame) -> tuple[Floats, Floats]:
        xyxy, scores = self._session.run(OUTPUTS, {INPUT: self.letterbox.pad(scaled)[None]})
        # NaN is under every threshold, so it would pass the part.
        if not np.isfinite(scores).all():
            raise ImageError("the model's scores are not numbers")
        return xyxy, scores

    def detect(self, scaled: Frame, frame_wh: tuple[int, int], min_score: float) -> Detections:
        """Return what is found in a frame that `letterbox.scale` made from one of `frame_wh`."""
        return select_detections(*self.run(scaled), min_score, size_wh(scaled), frame_wh)
