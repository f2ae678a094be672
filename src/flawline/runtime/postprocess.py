"""From a model's box and scores for every anchor to the few detections in a frame."""

from collections.abc import Callable

import cv2
import numpy as np

from flawline.core.boxes import Detections, Floats, clip, grow, overlaps, rescale, to_xywh
from flawline.core.images import Frame
from flawline.runtime.letterbox import Letterbox, size_wh
from flawline.runtime.seams import WEAKEST_PIECE, join_across_seams

NMS_IOU = 0.5
SECOND_GUESS = 0.7
MAX_CANDIDATES = 1000
MAX_DETECTIONS = 100

Model = Callable[[Frame], tuple[Floats, Floats]]
"""Maps one view, padded to the input's size, to A×4 corners and A×classes scores."""


def detect(
    model: Model, letterbox: Letterbox, scaled: Frame, frame_wh: tuple[int, int], min_score: float
) -> Detections:
    """Return what is found in a frame that `letterbox.scale` made from one of `frame_wh`."""
    if letterbox.tiling is None:
        found = _detect_in_view(model, letterbox, scaled, min_score)
    else:
        windows = letterbox.windows(scaled)
        pieces = [
            _detect_in_view(model, letterbox, scaled[y1:y2, x1:x2], min_score * WEAKEST_PIECE)
            for x1, y1, x2, y2 in windows
        ]
        found = join_across_seams(pieces, np.array(windows, np.float32), min_score, MAX_DETECTIONS)
    return Detections(rescale(found.xyxy, size_wh(scaled), frame_wh), found.scores, found.classes)


def distinct(found: Detections) -> Detections:
    """Drop second guesses: boxes that mostly coincide with a much better one of their class."""
    if len(found.scores) < 2:
        return found
    outranked = (found.classes[:, None] == found.classes) & (
        found.scores[:, None] < SECOND_GUESS * found.scores
    )
    return found[~(outranked & (overlaps(found.xyxy) > 0.5)).any(axis=1)]


def _detect_in_view(
    model: Model, letterbox: Letterbox, view: Frame, min_score: float
) -> Detections:
    xyxy, scores = model(letterbox.pad(view))
    flat = scores.ravel()
    candidates = np.flatnonzero(flat >= min_score)
    if len(candidates) > MAX_CANDIDATES:
        candidates = candidates[np.argpartition(-flat[candidates], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    anchors, classes = np.divmod(candidates, scores.shape[1])
    boxes, confidence = xyxy[anchors], flat[candidates]
    # With the margin still on, since two guesses at one hairline would not overlap without it.
    survivors = cv2.dnn.NMSBoxesBatched(
        to_xywh(boxes - boxes.min(initial=0)).tolist(),
        confidence.tolist(),
        classes.tolist(),
        0,
        NMS_IOU,
    )
    kept = np.asarray(survivors, np.int64)[:MAX_DETECTIONS]
    corners = grow(boxes[kept], -letterbox.box_margin) if letterbox.box_margin else boxes[kept]
    return Detections(clip(corners, size_wh(view)), confidence[kept], classes[kept])
