"""How large each model is."""

from dataclasses import dataclass
from typing import Any, get_args

import torch
from torch import Tensor, nn

from flawline.core.params import ModelName, ModelParams
from flawline.models.catalog import build_model
from flawline.models.detector import Detector

REFERENCE_SIDE = 640


@dataclass(frozen=True)
class ModelSize:
    name: str
    parameters: int
    gflops: float


def count_parameters(model: nn.Module) -> int:
    """Count frozen parameters too, as the papers do."""
    return sum(parameter.numel() for parameter in model.parameters())


def count_gflops(
    model: Detector, height: int = REFERENCE_SIDE, width: int = REFERENCE_SIDE
) -> float:
    """Return twice the multiply-adds of the convolution and linear layers, for one image."""
    multiply_adds = 0

    def count(layer: Any, _inputs: Any, output: Tensor) -> None:
        nonlocal multiply_adds
        multiply_adds += output.numel() * layer.weight[0].numel()

    hooks = [
        layer.register_forward_hook(count)
        for layer in model.modules()
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Linear)
    ]
    was_training = model.training
    try:
        with torch.no_grad():
            model.eval()(next(model.parameters()).new_zeros(1, model.channels, height, width))
    finally:
        model.train(was_training)
        for hook in hooks:
            hook.remove()
    return 2 * multiply_adds / 1e9


def model_size(params: ModelParams, classes: int) -> ModelSize:
    """Measure the fused model on a 640 × 640 colour image."""
    model = build_model(params, classes).eval().fuse(verbose=False)
    # The meta device gives shapes without doing the arithmetic. Only the strides need values.
    model.to("meta")
    model.head.stride = model.stride
    return ModelSize(params.name, count_parameters(model), round(count_gflops(model), 2))


def model_table(classes: int) -> list[ModelSize]:
    return [model_size(ModelParams(name=name), classes) for name in get_args(ModelName)]
