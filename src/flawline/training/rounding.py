"""Rounds a graph's convolutions to INT8's steps so that their outputs change least.

A texture filter's weights sum to nearly nothing, and rounding each on its own lets the frame's
brightness through. Here each rounding error is made up for by the weights that are still free, as
in *GPTQ: Accurate Post-Training Quantization for Generative Pre-trained Transformers*, and what is
left of it on average by the bias.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor
from torch.nn import functional

from flawline.core.images import Frame
from flawline.training.surgery import Weights, probe

STEPS = 64
"""On each side of zero, for 7 bits."""
PATCHES_PER_WEIGHT, SPARE_PATCHES = 4, 500
DAMPING = 0.01


def round_weights(model: onnx.ModelProto, views: Sequence[Frame], skip: Collection[str]) -> None:
    """Put the weights of each convolution not named in `skip` where a quantiser will leave them."""
    stored = Weights(model.graph)
    convs = [n for n in model.graph.node if stored.has_kernels_and_bias(n) and n.name not in skip]
    for conv, patches in zip(convs, _patches(model, convs, views), strict=True):
        kernels = torch.tensor(stored[conv, 1])
        weights = kernels.reshape(len(patches), -1, patches.shape[1])
        rounded = round_together(weights, patches)
        shift = (rounded - weights) @ patches.mean(dim=2, keepdim=True)
        stored[conv, 1] = rounded.reshape(kernels.shape).numpy()
        stored[conv, 2] -= shift.flatten().numpy()
    stored.save()


def round_together(weights: Tensor, patches: Tensor) -> Tensor:
    """Round groups × filters × K weights, which will meet groups × K × samples inputs."""
    centred = (patches - patches.mean(dim=2, keepdim=True)).double()
    spread = centred @ centred.mT
    variances = spread.diagonal(dim1=1, dim2=2)
    variances += DAMPING * variances.mean(dim=1, keepdim=True) + 1e-9
    shares = torch.linalg.cholesky(torch.linalg.inv(spread), upper=True)
    shares = (shares / shares.diagonal(dim1=1, dim2=2)[..., None]).float()

    # A filter's largest weight sets its step, so that one must stay.
    peak = weights.abs().amax(dim=2)
    step, rounded = (peak / STEPS).clamp(min=1e-30), weights.clone()
    for k in range(weights.shape[2]):
        nearest = (rounded[..., k] / step).round().clamp(-STEPS, STEPS) * step
        chosen = torch.where(weights[..., k].abs() == peak, weights[..., k], nearest)
        rounded[..., k:] -= (rounded[..., k] - chosen)[..., None] * shares[:, None, k, k:]
    return rounded


def _patches(
    model: onnx.ModelProto, convs: Sequence[onnx.NodeProto], views: Sequence[Frame]
) -> list[Tensor]:
    """Return, for each convolution, a sample of what its filters see: groups × K × samples."""
    rng = np.random.default_rng(0)
    samples: list[list[Tensor]] = [[] for _ in convs]
    for maps in probe(model, [conv.input[0] for conv in convs], views):
        for own, conv in zip(samples, convs, strict=True):
            how = {given.name: helper.get_attribute_value(given) for given in conv.attribute}
            shape = how["kernel_shape"], how["dilations"], how["pads"][:2], how["strides"]
            seen = functional.unfold(torch.from_numpy(maps[conv.input[0]]), *shape)[0]
            seen = seen.unflatten(0, (how["group"], -1))
            count = math.ceil((PATCHES_PER_WEIGHT * seen.shape[1] + SPARE_PATCHES) / len(views))
            own.append(seen[..., rng.permutation(seen.shape[2])[:count]])
    return [torch.cat(own, dim=2) for own in samples]
