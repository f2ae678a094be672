"""The overlap term of the loss that `model.box_loss` names."""

import torch
from torch import Tensor, nn

from flawline.core.params import BoxLossName, ModelParams
from flawline.models.overlap import BoxPairs

WISE_HALF_LIFE_BATCHES = 7000


class BoxLoss(nn.Module):
    usual_iou_loss: Tensor

    def __init__(self, name: BoxLossName, params: ModelParams) -> None:
        super().__init__()
        self.name = name
        self.params = params
        self.register_buffer("usual_iou_loss", torch.tensor(1, dtype=torch.float64))

    def overlap(self, pairs: BoxPairs, strides: Tensor, counted: Tensor) -> Tensor:
        """Return each pair's loss, given its stride and whether it is more than padding.

        Boxes are in units of their stride, and all else is N × 1.
        """
        return {
            "ciou": pairs.ciou_loss,
            "diou": pairs.diou_loss,
            "giou": pairs.giou_loss,
            "eiou": pairs.eiou_loss,
            "siou": pairs.siou_loss,
            "inner-iou": pairs.inner_iou_loss,
            "wiou": lambda: self._wiou(pairs, counted),
            "nwd": lambda: self._nwd(pairs, strides),
            "blend": lambda: self._blend(pairs, strides),
        }[self.name]()

    def _wiou(self, pairs: BoxPairs, counted: Tensor) -> Tensor:
        loss = pairs.wiou_loss(self.usual_iou_loss.float())
        # A loss taken without gradients is validation, which must not steer training.
        if torch.is_grad_enabled():
            excess = (1 - pairs.iou().detach() - self.usual_iou_loss) * counted
            step = 1 - 0.5 ** (1 / WISE_HALF_LIFE_BATCHES)
            self.usual_iou_loss += step * excess.sum() / counted.sum().clamp(min=1)
        return loss

    def _nwd(self, pairs: BoxPairs, strides: Tensor) -> Tensor:
        constant = self.params.nwd_constant
        in_pixels = self.params.nwd_units == "pixel"
        return pairs.nwd_loss(constant / strides.float() if in_pixels else constant)

    def _blend(self, pairs: BoxPairs, strides: Tensor) -> Tensor:
        alpha = self.params.blend_alpha
        return alpha * pairs.ciou_loss() + (1 - alpha) * self._nwd(pairs, strides)
