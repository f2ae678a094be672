"""From a model's box and scores for every anchor to the few detections in a frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from flawline.core.boxes import (
    Detections,
    Floats,
    Ints,
    areas,
    clip,
    grow,
    overlaps,
    rescale,
    shared_areas,
    to_xywh,
)
from flawline.core.images import Frame
from flawline.runtime.engine import Outputs
from flawline.runtime.letterbox import Letterbox, size_wh
from flawline.runtime.seams import WEAKEST_PIECE, join_across_seams

NMS_IOU = 0.5
VOTING_IOU = 0.7
WEAKEST_VOTE = 0.25
"""As a share of the kept box's score, so that a box is the same at any `min_score`."""
SECOND_GUESS = 0.7
MAX_CANDIDATES = 1000
MAX_DETECTIONS = 100


def decode(
    outputs: Sequence[Outputs],
    letterbox: Letterbox,
    scaled: Frame,
    frame_wh: tuple[int, int],
    min_score: float,
) -> Detections:
    """Return what is found in a frame of `frame_wh`, from the outputs for its scaled views."""
    margin = letterbox.box_margin
    if letterbox.tiling is None:
        found = _in_view(outputs[0], size_wh(scaled), margin, min_score)
    else:
        windows = letterbox.windows(scaled)
        pieces = [
            _in_view(view, (x2 - x1, y2 - y1), margin, min_score * WEAKEST_PIECE)
            for view, (x1, y1, x2, y2) in zip(outputs, windows, strict=True)
        ]
        found = join_across_seams(pieces, np.array(windows, np.float32), min_score, MAX_DETECTIONS)
    return Detections(rescale(found.xyxy, size_wh(scaled), frame_wh), found.scores, found.classes)


def distinct(found: Detections) -> Detections:
    """Drop second guesses: boxes that mostly coincide with a much better one of their class."""
    if len(found.scores) < 2 or found.scores[-1] >= SECOND_GUESS * found.scores[0]:
        return found
    outranked = (found.classes[:, None] == found.classes) & (
        found.scores[:, None] < SECOND_GUESS * found.scores
    )
    return found[~(outranked & (overlaps(found.xyxy) > 0.5)).any(axis=1)]


def _in_view(
    outputs: Outputs, view_wh: tuple[int, int], margin: int, min_score: float
) -> Detections:
    xyxy, scores = outputs[:2]
    flat = scores.ravel()
    (candidates,) = (flat >= min_score * WEAKEST_VOTE).nonzero()
    if len(candidates) > MAX_CANDIDATES:
        candidates = candidates[np.argpartition(-flat[candidates], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    anchors, classes = np.divmod(candidates, scores.shape[1])
    # With the margin still on, since two guesses at one hairline would not overlap without it.
    boxes, confidence = xyxy.take(anchors, axis=0), flat[candidates]
    if not len(candidates):
        return Detections(boxes, confidence, classes)
    # OpenCV keeps classes apart by offsetting their boxes, which works only if none is negative.
    survivors = cv2.dnn.NMSBoxesBatched(
        to_xywh(boxes - boxes.min()).tolist(), confidence.tolist(), classes.tolist(), 0, NMS_IOU
    )
    kept = np.asarray(survivors, np.int64)[:MAX_DETECTIONS]
    kept = kept[confidence[kept] >= min_score]
    corners = _voted(boxes, confidence, classes, kept)
    corners = grow(corners, -margin) if margin else corners
    return Detections(clip(corners, view_wh), confidence[kept], classes[kept])


def _voted(boxes: Floats, scores: Floats, classes: Ints, kept: Ints) -> Floats:
    """Move each kept box to the mean, by score, of the guesses that nearly coincide with it."""
    own, sizes, rows = boxes.take(kept, axis=0), areas(boxes), kept[:, None]
    agrees = shared_areas(own, boxes) > VOTING_IOU / (1 + VOTING_IOU) * (sizes[rows] + sizes)
    agrees &= (classes[rows] == classes) & (scores >= WEAKEST_VOTE * scores[rows])
    agrees[np.arange(len(kept)), kept] = True  # even a box without an area
    votes = agrees * scores
    return votes @ boxes / votes.sum(axis=1, keepdims=True)
