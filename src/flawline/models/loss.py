"""YOLO's loss, equal to Ultralytics' in value but in fixed shapes, so that a GPU can replay it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.utils.tal import bbox2dist, dist2bbox, make_anchors

from flawline.models.assignment import ANCHORS_PER_BOX, Truth, assign
from flawline.models.box_loss import BoxLoss
from flawline.models.detector import Detector
from flawline.models.overlap import BoxPairs

PARTS = ("box_loss", "cls_loss", "dfl_loss")


class DetectionLoss(nn.Module):
    """Gives the three `PARTS` of a batch's loss, each per image and times its gain."""

    anchors: Tensor
    strides: Tensor
    extent: Tensor
    gains: Tensor

    def __init__(self, model: Detector, size_wh: tuple[int, int]) -> None:
        super().__init__()
        width, height = size_wh
        levels = [torch.empty(0, 0, height // s, width // s) for s in model.strides]
        anchors, strides = make_anchors(levels, model.strides)
        self.register_buffer("anchors", anchors, persistent=False)
        self.register_buffer("strides", strides, persistent=False)
        self.register_buffer("extent", torch.tensor(size_wh * 2), persistent=False)
        self.register_buffer("gains", torch.tensor(model.loss_gains), persistent=False)
        self.bins = model.head.reg_max
        self.box_loss = BoxLoss(model.params.box_loss or model.default_box_loss, model.params)

    def forward(self, outputs: dict[str, Any], truth: Truth) -> Tensor:
        # In bf16, boxes and anchors would be rounded to whole pixels and worse.
        logits = outputs["scores"].float()
        sides = side_logits(outputs)
        with torch.no_grad():
            guesses = dist2bbox(self._distances(sides), self.anchors, xywh=False) * self.strides
        owner, quality = assign(
            logits.detach().sigmoid(), guesses, self.anchors * self.strides, truth
        )
        classes = truth.classes.clamp(min=0).gather(1, owner)
        wanted = torch.zeros_like(logits).scatter_(1, classes[:, None], quality[:, None])
        class_loss = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="sum")

        most = min(truth.classes.shape[1] * ANCHORS_PER_BOX, len(self.anchors))
        weights, chosen = quality.topk(most, dim=1, sorted=False)
        sides = sides.gather(3, chosen[:, None, None].expand(-1, 4, self.bins, -1))
        anchors, strides = self.anchors[chosen], self.strides[chosen]
        targets = truth.xyxy.take_along_dim(owner.gather(1, chosen)[..., None], dim=1) / strides
        distances = self._distances(sides)
        pairs = BoxPairs(dist2bbox(distances, anchors, xywh=False), targets)
        box_loss = self.box_loss.overlap(pairs, strides, counted=weights[..., None] > 0)[..., 0]
        if self.bins > 1:
            side_loss = _distribution_loss(sides, bbox2dist(anchors, targets, self.bins - 1))
        else:  # YOLO26 gives distances outright
            side_loss = (distances - bbox2dist(anchors, targets)).abs() * strides / self.extent
        parts = [(box_loss * weights).sum(), class_loss, (side_loss.mean(dim=2) * weights).sum()]
        return torch.stack(parts) * self.gains / quality.sum().clamp(min=1)

    def _distances(self, sides: Tensor) -> Tensor:
        """From B×4×bins×N logits to B×N×4 distances in strides."""
        if self.bins > 1:
            steps = torch.arange(self.bins, device=sides.device)[:, None]
            sides = sides.softmax(dim=2) * steps
        return sides.sum(dim=2).transpose(1, 2)


def side_logits(outputs: dict[str, Any]) -> Tensor:
    """Return B×4×bins×A logits for the distance from each anchor to each side."""
    return outputs["boxes"].float().unflatten(1, (4, -1))


def _distribution_loss(sides: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy against the two bins that each true distance lies between, B×N×4."""
    steps = torch.arange(sides.shape[2], device=sides.device)[:, None]
    shares = (1 - (distances.transpose(1, 2)[:, :, None] - steps).abs()).clamp(min=0)
    return -(sides.log_softmax(dim=2) * shares).sum(dim=2).transpose(1, 2)
