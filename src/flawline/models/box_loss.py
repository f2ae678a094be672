"""Ultralytics' box loss, with the overlap term that `model.box_loss` names."""

import torch
from torch import Tensor
from ultralytics.utils.loss import BboxLoss

from flawline.core.params import BoxLossName, ModelParams
from flawline.models.overlap import BoxPairs

WISE_HALF_LIFE_BATCHES = 7000


class BoxLoss(BboxLoss):
    def __init__(self, name: BoxLossName, params: ModelParams, reg_max: int) -> None:
        super().__init__(reg_max)
        self.name = name
        self.params = params
        self.usual_iou_loss = 1.0

    def forward(
        self,
        pred_dist: Tensor,
        pred_bboxes: Tensor,
        anchor_points: Tensor,
        target_bboxes: Tensor,
        target_scores: Tensor,
        target_scores_sum: Tensor,
        fg_mask: Tensor,
        imgsz: Tensor,
        stride: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """Return the overlap and DFL losses. Boxes arrive in units of each anchor's stride."""
        ciou_loss, dfl_loss = super().forward(
            pred_dist,
            pred_bboxes,
            anchor_points,
            target_bboxes,
            target_scores,
            target_scores_sum,
            fg_mask,
            imgsz,
            stride,
        )
        if self.name == "ciou":
            return ciou_loss, dfl_loss
        assigned = fg_mask.nonzero(as_tuple=True)
        _images, anchors = assigned
        pairs = BoxPairs(pred_bboxes[assigned], target_bboxes[assigned])
        weights = target_scores[assigned].sum(dim=1, keepdim=True)
        return (self.overlap(pairs, stride[anchors]) * weights).sum() / target_scores_sum, dfl_loss

    def overlap(self, pairs: BoxPairs, strides: Tensor) -> Tensor:
        """Return the loss of each pair, N × 1, given each pair's stride, N × 1."""
        return {
            "ciou": pairs.ciou_loss,
            "diou": pairs.diou_loss,
            "giou": pairs.giou_loss,
            "eiou": pairs.eiou_loss,
            "siou": pairs.siou_loss,
            "inner-iou": pairs.inner_iou_loss,
            "wiou": lambda: self._wiou(pairs),
            "nwd": lambda: self._nwd(pairs, strides),
            "blend": lambda: self._blend(pairs, strides),
        }[self.name]()

    def _wiou(self, pairs: BoxPairs) -> Tensor:
        loss = pairs.wiou_loss(self.usual_iou_loss)
        # A loss taken without gradients is validation, which must not steer training.
        if len(loss) and torch.is_grad_enabled():
            batch_mean = 1 - pairs.iou().mean().item()
            step = 1 - 0.5 ** (1 / WISE_HALF_LIFE_BATCHES)
            self.usual_iou_loss += step * (batch_mean - self.usual_iou_loss)
        return loss

    def _nwd(self, pairs: BoxPairs, strides: Tensor) -> Tensor:
        constant = self.params.nwd_constant
        in_pixels = self.params.nwd_units == "pixel"
        return pairs.nwd_loss(constant / strides.float() if in_pixels else constant)

    def _blend(self, pairs: BoxPairs, strides: Tensor) -> Tensor:
        alpha = self.params.blend_alpha
        return alpha * pairs.ciou_loss() + (1 - alpha) * self._nwd(pairs, strides)
