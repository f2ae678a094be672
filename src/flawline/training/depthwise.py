"""Depthwise convolutions whose gradients a CPU computes quickly.

oneDNN has no fast kernel for those of strided bf16 inputs, nor of weights over three taps wide.
Left to it, six such layers take half of FlawNet's training time.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_input, conv2d_weight

MOST_QUICK_TAPS = 3


def quicken_depthwise(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is nn.Conv2d and _is_slow(layer):
            layer.forward = partial(_forward, layer)  # type: ignore[method-assign]


def _is_slow(layer: nn.Conv2d) -> bool:
    depthwise = layer.groups == layer.in_channels == layer.out_channels > 1
    plain = layer.bias is None and layer.dilation == (1, 1)
    return depthwise and plain and (layer.stride[1] > 1 or layer.kernel_size[1] > MOST_QUICK_TAPS)


def _forward(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    return _Depthwise.apply(maps, layer.weight.to(maps.dtype), layer.stride, layer.padding)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, stride: Any, padding: Any) -> Tensor:
        ctx.save_for_backward(maps, weight)
        ctx.stride, ctx.padding = stride, padding
        return functional.conv2d(maps, weight, None, stride, padding, groups=len(weight))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        maps, weight = ctx.saved_tensors
        stride, (above, beside), groups = ctx.stride, ctx.padding, len(weight)
        dtype = torch.float32 if stride[1] > 1 else maps.dtype
        of_maps = conv2d_input(
            maps.shape, weight.to(dtype), gradient.to(dtype), stride, ctx.padding, groups=groups
        )
        padded = functional.pad(maps, (beside, beside, above, above))
        span, start, strips = (gradient.shape[3] - 1) * stride[1], 0, []
        for strip in weight.split(MOST_QUICK_TAPS, dim=3):
            seen = padded.narrow(3, start, span + strip.shape[3])
            seen = seen.contiguous(memory_format=torch.channels_last)
            strips.append(conv2d_weight(seen, strip.shape, gradient, stride, groups=groups))
            start += strip.shape[3]
        return of_maps, torch.cat(strips, dim=3), None, None
