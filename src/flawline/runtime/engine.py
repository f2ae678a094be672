"""Runs an exported model on ONNX Runtime."""

import numpy as np
import onnxruntime

from flawline.core.boxes import Floats
from flawline.core.cores import usable_cores
from flawline.core.errors import ImageError
from flawline.core.images import Frame

INPUT = "frame"
OUTPUTS = ["boxes", "scores"]
# These models are too small to gain from more.
MOST_DEFAULT_THREADS = 4


class Engine:
    """A model that maps one padded uint8 view to A×4 corners and A×classes scores."""

    def __init__(self, model: bytes, threads: int | None = None) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or min(usable_cores(), MOST_DEFAULT_THREADS)
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, view: Frame) -> tuple[Floats, Floats]:
        xyxy, scores = self._session.run(OUTPUTS, {INPUT: view[None]})
        # NaN is under every threshold, so it would pass the part.
        if not np.isfinite(scores).all():
            raise ImageError("the model's scores are not numbers")
        return xyxy, scores

    def best_scores(self, views: list[Frame]) -> Floats:
        """Return the highest score of each class."""
        return np.max([self(view)[1].max(axis=0) for view in views], axis=0)
