"""From a model's box and scores for every anchor to the few detections in a frame."""

import cv2
import numpy as np

from flawline.core.boxes import Detections, Floats, clip, rescale, to_xywh

NMS_IOU = 0.5
MAX_CANDIDATES = 1000
MAX_DETECTIONS = 100


def select_detections(
    xyxy: Floats,
    scores: Floats,
    min_score: float,
    scaled_wh: tuple[int, int],
    frame_wh: tuple[int, int],
) -> Detections:
    """Threshold A×classes scores, suppress overlaps within each class, and return frame pixels."""
    flat = scores.ravel()
    candidates = np.flatnonzero(flat >= min_score)
    if len(candidates) > MAX_CANDIDATES:
        candidates = candidates[np.argpartition(-flat[candidates], MAX_CANDIDATES)[:MAX_CANDIDATES]]
    anchors, classes = np.divmod(candidates, scores.shape[1])
    boxes, confidence = clip(xyxy[anchors], scaled_wh), flat[candidates]
    survivors = cv2.dnn.NMSBoxesBatched(
        to_xywh(boxes).tolist(), confidence.tolist(), classes.tolist(), 0, NMS_IOU
    )
    kept = np.asarray(survivors, np.int64)[:MAX_DETECTIONS]
    return Detections(rescale(boxes[kept], scaled_wh, frame_wh), confidence[kept], classes[kept])
