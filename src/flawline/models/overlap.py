"""The nine ways to score how badly a predicted box fits its target."""

import torch
from torch import Tensor
from ultralytics.utils.metrics import bbox_iou

EPSILON = 1e-7
INNER_SCALE = 0.7
WISE_ALPHA = 1.9
WISE_DELTA = 3.0


class BoxPairs:
    """N predictions and their targets, as x1, y1, x2, y2. Every loss is N × 1, and 0 at best."""

    def __init__(self, predicted: Tensor, target: Tensor) -> None:
        self.predicted, self.target = predicted.float(), target.float()
        self.centre, self.size = _centre_and_size(self.predicted)
        self.target_centre, self.target_size = _centre_and_size(self.target)
        self.offset = self.centre - self.target_centre
        self.size_error = self.size - self.target_size
        self.enclosing_size = (
            self.predicted[..., 2:].maximum(self.target[..., 2:])
            - self.predicted[..., :2].minimum(self.target[..., :2])
            + EPSILON
        )

    def iou(self, **penalty: bool) -> Tensor:
        return bbox_iou(self.predicted, self.target, xywh=False, **penalty)

    def giou_loss(self) -> Tensor:
        return 1 - self.iou(GIoU=True)

    def diou_loss(self) -> Tensor:
        return 1 - self.iou(DIoU=True)

    def ciou_loss(self) -> Tensor:
        return 1 - self.iou(CIoU=True)

    def eiou_loss(self) -> Tensor:
        return self.diou_loss() + _squared_length(self.size_error / self.enclosing_size)

    def siou_loss(self) -> Tensor:
        dx, dy = self.offset.chunk(2, dim=-1)
        gamma = 2 - 2 * (dx * dy).abs() / (_squared_length(self.offset) + EPSILON)
        distance_cost = 1 - torch.exp(-gamma * (self.offset / self.enclosing_size) ** 2)
        larger_size = self.size.maximum(self.target_size) + EPSILON
        shape_cost = (1 - torch.exp(-self.size_error.abs() / larger_size)) ** 4
        return 1 - self.iou() + (distance_cost + shape_cost).mean(dim=-1, keepdim=True)

    def wiou_loss(self, usual_iou_loss: Tensor) -> Tensor:
        """Version 3, which turns down the pairs that are far better or far worse than usual."""
        iou_loss = 1 - self.iou()
        outlierness = iou_loss.detach() / usual_iou_loss
        focus = outlierness / (WISE_DELTA * WISE_ALPHA ** (outlierness - WISE_DELTA))
        distance = _squared_length(self.offset) / _squared_length(self.enclosing_size).detach()
        return focus * distance.exp() * iou_loss

    def inner_iou_loss(self) -> Tensor:
        inner = torch.cat((self.centre, self.size * INNER_SCALE), dim=-1)
        inner_target = torch.cat((self.target_centre, self.target_size * INNER_SCALE), dim=-1)
        return self.ciou_loss() + self.iou() - bbox_iou(inner, inner_target, xywh=True)

    def nwd_loss(self, constant: float | Tensor) -> Tensor:
        """The Wasserstein distance between the boxes as Gaussians; `constant` is in their units."""
        squared_distance = _squared_length(self.offset) + _squared_length(self.size_error / 2)
        return 1 - torch.exp(-(squared_distance + EPSILON).sqrt() / constant)


def _centre_and_size(xyxy: Tensor) -> tuple[Tensor, Tensor]:
    top_left, bottom_right = xyxy.chunk(2, dim=-1)
    return (top_left + bottom_right) / 2, bottom_right - top_left


def _squared_length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(dim=-1, keepdim=True)
