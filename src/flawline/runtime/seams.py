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
    linked = _links(xyxy, tiles, windows) & (classes[:, None] == classes)

    free = np.ones(len(scores), bool)
    leaders: list[int] = []
    boxes = []
    for leader in np.flatnonzero(scores >= min_score).tolist():
        if not free[leader] or len(leaders) == most:
            continue
        strong = free & (scores >= WEAKEST_PIECE * scores[leader])
        members = _chain(leader, linked & strong, tiles)
        free[members] = False
        free &= ~linked[members].any(axis=0)
        leaders.append(leader)
        boxes.append([*xyxy[members, :2].min(axis=0), *xyxy[members, 2:].max(axis=0)])
    return Detections(np.array(boxes, np.float32).reshape(-1, 4), scores[leaders], classes[leaders])


def _links(xyxy: Floats, tiles: NDArray[np.int64], windows: Floats) -> NDArray[np.bool_]:
    """Flag pairs from two tiles that are one defect seen twice, or that meet where one is cut."""
    outline = np.concatenate([windows[:, :2].min(axis=0), windows[:, 2:].max(axis=0)])
    own = windows[tiles]
    cut = ((np.abs(xyxy - own) < EDGE_PX) & (own != outline)).any(axis=1)
    shared = overlaps(grow(xyxy, TOUCH_PX))
    return (tiles[:, None] != tiles) & ((shared > 0.5) | ((shared > 0) & (cut[:, None] | cut)))


def _chain(leader: int, linked: NDArray[np.bool_], tiles: NDArray[np.int64]) -> list[int]:
    """Follow links from tile to tile, taking the best piece in each."""
    members = [leader]
    while (onward := linked[members].any(axis=0) & ~np.isin(tiles, tiles[members])).any():
        members.append(int(onward.argmax()))
    return members
