"""Rescales the channels of residual paths, so that 8 bits suit them from end to end.

A channel may be faint after a path's first block and strong after its last. On the one scale that
all channels share, its faint start would be rounded away.
"""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from flawline.core.boxes import Floats
from flawline.core.images import Frame
from flawline.training.surgery import Weights, probe

FAINTEST = 1 / 256

ResidualPath = dict[str, onnx.NodeProto]
"""Convolutions whose outputs are added up, and the additions, by their outputs."""


def balance_residual_paths(model: onnx.ModelProto, views: Sequence[Frame]) -> None:
    """Change a model's weights, but not what it computes."""
    graph = model.graph
    weights = Weights(graph)
    for path in _paths(graph, weights):
        readers = [n for n in graph.node if n.output[0] not in path and path.keys() & set(n.input)]
        read = [name for node in readers for name in node.input if name in path]
        maps = (np.concatenate(list(seen.values())) for seen in probe(model, read, views))
        peaks = np.max([np.abs(along).max(axis=(2, 3)) for along in maps], axis=0)
        peaks = np.maximum(peaks, FAINTEST * peaks.max() + 1e-9)
        scale = np.sqrt(peaks.min(axis=0) * peaks.max(axis=0))
        scale /= np.median(scale)
        for conv in (node for node in path.values() if node.op_type == "Conv"):
            weights[conv, 1] /= scale[:, None, None, None]
            weights[conv, 2] /= scale
        for reader in readers:
            if weights.has_kernels_and_bias(reader):
                weights[reader, 1] = _for_scaled_inputs(weights[reader, 1], scale)
            else:
                _scale_back(graph, weights, reader, path, scale)
        weights.save()


def _paths(graph: onnx.GraphProto, weights: Weights) -> list[ResidualPath]:
    ends = {n.output[0]: {n.output[0]: n} for n in graph.node if weights.has_kernels_and_bias(n)}
    for node in graph.node:
        if node.op_type == "Add" and len(ends.keys() & set(node.input)) == 2:
            one, other = (ends.pop(name) for name in node.input)
            ends[node.output[0]] = one | other | {node.output[0]: node}
    return [path for path in ends.values() if len(path) > 1]


def _for_scaled_inputs(kernels: Floats, scale: Floats) -> Floats:
    by_group = scale.reshape(-1, kernels.shape[1])
    return kernels * by_group.repeat(len(kernels) // len(by_group), axis=0)[..., None, None]


def _scale_back(
    graph: onnx.GraphProto,
    weights: Weights,
    reader: onnx.NodeProto,
    path: ResidualPath,
    scale: Floats,
) -> None:
    """By a depthwise convolution, whose factors stay exact in INT8."""
    for index, tensor in enumerate(reader.input):
        if tensor in path:
            reader.input[index] = name = f"{reader.name}/unscaled.{index}"
            conv = helper.make_node("Conv", [tensor, "scale"], [name], name, group=len(scale))
            weights[conv, 1] = scale[:, None, None, None]
            graph.node.insert(list(graph.node).index(reader), conv)
