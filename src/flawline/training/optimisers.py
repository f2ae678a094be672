"""Which optimiser moves each weight, and how fast."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from flawline.models.detector import Detector
from flawline.models.trunk import TrunkStage
from flawline.training.hardware import Hardware
from flawline.training.muon import Muon
from flawline.training.recipes import Recipe

SGD_MOMENTUM = 0.937


def make_optimisers(model: Detector, recipe: Recipe, hardware: Hardware) -> list[Optimizer]:
    """Each group has a `peak_lr`, and an `lr` that is a tensor, so that a replayed step sees it."""

    def groups(chosen: set[Tensor]) -> list[dict[str, Any]]:
        return [
            {
                "params": own,
                "lr": torch.tensor(rate, device=hardware.device),
                "peak_lr": rate,
                "weight_decay": decay,
            }
            for (rate, decay), own in _by_rate_and_decay(model, recipe, chosen).items()
        ]

    mixers = _channel_mixers(model) if recipe.optimiser == "muon" else set()
    rest = groups(set(model.parameters()) - mixers)
    if recipe.optimiser == "sgd":
        return [torch.optim.SGD(rest, momentum=SGD_MOMENTUM, nesterov=True, fused=True)]
    adamw = torch.optim.AdamW(rest, fused=True, capturable=hardware.is_gpu)
    return [adamw, Muon(groups(mixers), hardware.dtype)] if mixers else [adamw]


def _channel_mixers(model: Detector) -> set[Tensor]:
    """Return the kernels that Muon suits: not the stem, depthwise ones or the head's outputs."""
    outputs = {branch[-1].weight for branch in (*model.head.cv2, *model.head.cv3)}
    kernels = {p for p in model.parameters() if p.requires_grad and p.ndim == 4 and p.shape[1] > 3}
    return kernels - outputs


def _by_rate_and_decay(
    model: Detector, recipe: Recipe, chosen: set[Tensor]
) -> dict[tuple[float, float], list[Tensor]]:
    members: dict[tuple[float, float], list[Tensor]] = defaultdict(list)
    for layer in model.model:
        gentle = recipe.pretrained and isinstance(layer, TrunkStage)
        rate = recipe.learning_rate * (recipe.trunk_rate if gentle else 1)
        for parameter in filter(chosen.__contains__, layer.parameters()):
            members[rate, recipe.weight_decay if parameter.ndim > 1 else 0].append(parameter)
    return members
