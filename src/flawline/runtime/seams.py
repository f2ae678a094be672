"""Joins what overlapping tiles found, so that a defect across a seam is one box."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from flawline.core.boxes import Detections, Floats, grow, overlaps

WEAKEST_PIECE = 0.25
"""A piece extends a defect only if it scores at least this share of the best piece."""
EDGE_PX = 12
TOUCH_PX = 2
MAX_PIECES = 1000


def join_across_seams(
    per_tile: Sequence[Detections], windows: Floats, min_score: float, most: int
) -> Detections:
    """Merge detections in tile pixels; `windows` holds each tile's corners in the frame."""
    scores = np.concatenate([found.scores for found in per_tile])
    order = np.argsort(-scores, kind="stable")[:MAX_PIECES]
    scores = scores[order]
    tiles = np.repeat(np.arange(len(per_tile)), [len(found.scores) for found in per_tile])[order]
    classes = np.concatenate([found.classes for found in per_tile])[order]
    xyxy = np.concatenate([found.xyxy for found in per_tile])[order] + windows[tiles][:, [0, 1] * 2]
    shared = overlaps(grow(xyxy, TOUCH_PX)) * (classes[:, None] == classes)
    cut = _ends_at_a_seam(xyxy, windows[tiles], windows)
    continues = (shared > 0) & (cut[:, None] | cut)
    same_defect = continues | (shared > 0.5)

    free = np.ones(len(scores), bool)
    leaders: list[int] = []
    boxes = []
    for leader in np.flatnonzero(scores >= min_score).tolist():
        if not free[leader] or len(leaders) == most:
            continue
        members = _chain(leader, continues, free & (scores >= WEAKEST_PIECE * scores[leader]))
        free &= ~same_defect[members].any(axis=0)
        leaders.append(leader)
        boxes.append([*xyxy[members, :2].min(axis=0), *xyxy[members, 2:].max(axis=0)])
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), scores[leaders], classes[leaders])


def _ends_at_a_seam(xyxy: Floats, own_windows: Floats, windows: Floats) -> NDArray[np.bool_]:
    outline = np.concatenate([windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)])
    return ((np.abs(xyxy - own_windows) < EDGE_PX) & (own_windows != outline)).any(axis=1)


def _chain(
    leader: int, continues: NDArray[np.bool_], allowed: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Flag the allowed pieces that the leader reaches, one piece continuing the next."""
    members = np.arange(len(allowed)) == leader
    while (onward := continues[members].any(axis=0) & allowed & ~members).any():
        members |= onward
    return members
