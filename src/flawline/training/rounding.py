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
import onnxruntime
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

from flawline.core.images import Frame
from flawline.runtime.engine import INPUT

STEPS = 64
"""On each side of zero, for 7 bits."""
PATCHES_PER_WEIGHT, SPARE_PATCHES = 4, 500
DAMPING = 0.01


def round_weights(model: onnx.ModelProto, views: Sequence[Frame], skip: Collection[str]) -> None:
    """Put the weights of each convolution not named in `skip` where a quantiser will leave them."""
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    convs = [
        node
        for node in model.graph.node
        if node.op_type == "Conv"
        and node.name not in skip
        and [len(stored[name].dims) for name in node.input[1:] if name in stored] == [4, 1]
    ]
    for conv, patches in zip(convs, _patches(model, convs, views), strict=True):
        kernels, bias = (torch.tensor(numpy_helper.to_array(stored[n])) for n in conv.input[1:])
        weights = kernels.reshape(len(patches), -1, patches.shape[1])
        rounded = round_together(weights, patches)
        bias -= ((rounded - weights) @ patches.mean(dim=2, keepdim=True)).flatten()
        # Under new names, since equal biases of different layers may be stored as one.
        for index, tensor in enumerate((rounded.reshape(kernels.shape), bias), 1):
            conv.input[index] = name = f"{conv.name}/rounded.{index}"
            model.graph.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
    for unused in stored.keys() - {name for node in model.graph.node for name in node.input}:
        model.graph.initializer.remove(stored[unused])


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
    names = list(dict.fromkeys(conv.input[0] for conv in convs))
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    # One thread, since idle ones would spin on the cores that torch needs in between.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probed.SerializeToString(), options)
    rng = np.random.default_rng(0)
    samples: list[list[Tensor]] = [[] for _ in convs]
    for view in views:
        maps = dict(zip(names, session.run(names, {INPUT: view[None]}), strict=True))
        for own, conv in zip(samples, convs, strict=True):
            how = {given.name: helper.get_attribute_value(given) for given in conv.attribute}
            shape = how["kernel_shape"], how["dilations"], how["pads"][:2], how["strides"]
            seen = functional.unfold(torch.from_numpy(maps[conv.input[0]]), *shape)[0]
            seen = seen.unflatten(0, (how["group"], -1))
            count = math.ceil((PATCHES_PER_WEIGHT * seen.shape[1] + SPARE_PATCHES) / len(views))
            own.append(seen[..., rng.permutation(seen.shape[2])[:count]])
    return [torch.cat(own, dim=2) for own in samples]
