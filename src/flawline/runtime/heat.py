"""Where in a frame the model sees defects, from the score of every anchor."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawline.core.boxes import Floats
from flawline.core.images import Frame
from flawline.runtime.bundle import Manifest
from flawline.runtime.engine import Outputs


def heat_map(outputs: Sequence[Outputs], manifest: Manifest, scaled: Frame) -> Floats:
    """Return the best defect score at each pixel of the scaled frame, over levels and views."""
    letterbox = manifest.input
    defects = [name not in manifest.good_classes for name in manifest.classes]
    heat = np.zeros(scaled.shape[:2], np.float32)
    for view, (x1, y1, x2, y2) in zip(outputs, letterbox.windows(scaled), strict=True):
        scores, region = view.scores[:, defects].max(axis=1, initial=0), heat[y1:y2, x1:x2]
        for stride in manifest.strides:
            rows, columns = letterbox.height // stride, letterbox.width // stride
            level, scores = np.split(scores, [rows * columns])
            if len(level):
                spread = cv2.resize(level.reshape(rows, columns), None, fx=stride, fy=stride)
                np.maximum(region, spread[: y2 - y1, : x2 - x1], out=region)
    return heat
