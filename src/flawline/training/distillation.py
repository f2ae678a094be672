"""What a student learns from finished models, beside the labels."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from flawline.models.detector import Detector
from flawline.models.loss import side_logits

CLASS_GAIN, SIDE_GAIN = 4.5, 9


class Teachers:
    """Their mean guess is better than any one's, and steadier than the label of a vague defect."""

    def __init__(self, models: Sequence[Detector], device: torch.device) -> None:
        self._models = [_frozen(model, device) for model in models]

    @torch.no_grad()
    def guess(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return B×classes×A scores, and B×4×bins×A chances for the distance to each side.

        The first sees the images turned, or it could tell a student that starts as it nothing new.
        """
        first, *others = self._models
        guesses = [_turned_guess(first, images), *(_chances(model(images)) for model in others)]
        scores, sides = (torch.stack(part).mean(dim=0) for part in zip(*guesses, strict=True))
        return scores, sides


def distillation_loss(outputs: dict[str, Any], scores: Tensor, sides: Tensor) -> Tensor:
    """Return what to add to each of the loss's `PARTS`, given the teachers' guess."""
    logits, weights = outputs["scores"].float(), scores.amax(dim=1) ** 2
    by_class = functional.binary_cross_entropy_with_logits(logits, scores, reduction="sum")
    by_side = -(side_logits(outputs).log_softmax(dim=2) * sides).sum(dim=2).mean(dim=1)
    class_loss = CLASS_GAIN * by_class / scores.sum().clamp(min=1)
    side_loss = SIDE_GAIN * (by_side * weights).sum() / weights.sum().clamp(min=1)
    return torch.stack([torch.zeros_like(class_loss), class_loss, side_loss])


def _frozen(model: Detector, device: torch.device) -> Detector:
    model = deepcopy(model).eval().fuse(verbose=False).requires_grad_(False)
    model.head.training = True  # for its raw maps; its layers stay in eval mode
    return model.to(device, memory_format=torch.channels_last)


def _chances(outputs: dict[str, Any]) -> tuple[Tensor, Tensor]:
    return outputs["scores"].float().sigmoid(), side_logits(outputs).softmax(dim=2)


def _turned_guess(model: Detector, images: Tensor) -> tuple[Tensor, Tensor]:
    """Half a turn reverses each level's anchors, and swaps each side with its opposite."""
    outputs = model(images.flip(2, 3))
    counts = [level.shape[2] * level.shape[3] for level in outputs["feats"]]
    scores, sides = (
        torch.cat([level.flip(-1) for level in part.split(counts, dim=-1)], dim=-1)
        for part in _chances(outputs)
    )
    return scores, sides.roll(2, dims=1)
