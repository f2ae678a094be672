"""Which anchors answer for which true boxes: task-aligned assignment, as in every recent YOLO.

Every tensor's shape is fixed by the batch's, and no value is read back, so a GPU can replay it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from ultralytics.utils.metrics import bbox_iou

NO_BOX = -1
ANCHORS_PER_BOX = 10
SCORE_POWER, OVERLAP_POWER = 0.5, 6
# A thinner box may hold no anchor at all, so it may claim those in a band this wide.
LEAST_REACH_PX = 16


class Truth(NamedTuple):
    """B×M×4 corners in pixels and B×M classes, filled out with `NO_BOX`."""

    xyxy: Tensor
    classes: Tensor


@torch.no_grad()
def assign(scores: Tensor, xyxy: Tensor, anchors: Tensor, truth: Truth) -> tuple[Tensor, Tensor]:
    """Return for each anchor, B×A, its true box's index and the score to learn; 0 for none.

    The predictions are B×classes×A scores and B×A×4 corners, at A×2 positions.
    """
    boxes = truth.xyxy[:, :, None]
    centres, sizes = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    inside = ((anchors - centres).abs() < sizes.clamp(min=LEAST_REACH_PX) / 2).all(dim=-1)
    inside &= (truth.classes != NO_BOX)[..., None]
    overlap = bbox_iou(boxes, xyxy[:, None], xywh=False, CIoU=True)[..., 0].clamp(min=0)
    overlap = torch.where(inside, overlap, 0)
    own_class = truth.classes.clamp(min=0)[..., None].expand_as(overlap)
    fit = scores.gather(1, own_class) ** SCORE_POWER * overlap**OVERLAP_POWER

    best = fit.topk(min(ANCHORS_PER_BOX, len(anchors)), dim=2).indices
    claimed = torch.zeros_like(inside).scatter_(2, best, True) & inside
    claims = claimed.sum(dim=1)
    owner = torch.where(claims > 1, overlap.max(dim=1).indices, claimed.byte().max(1).indices)
    owned = torch.zeros_like(inside).scatter_(1, owner[:, None], (claims > 0)[:, None])
    # A box's best anchor learns the best overlap that the box has; the others, less.
    fit, overlap = fit * owned, overlap * owned
    scale = overlap.amax(dim=2, keepdim=True) / (fit.amax(dim=2, keepdim=True) + 1e-9)
    return owner, (fit * scale).amax(dim=1)
