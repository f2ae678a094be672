"""Static INT8 quantisation of the convolutional body of an exported graph."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from onnxruntime.quantization import (
    CalibrationDataReader,
    QuantFormat,
    QuantType,
    quant_pre_process,
    quantize_static,
)

from flawline.core.images import Frame
from flawline.core.sampling import spread
from flawline.runtime.engine import INPUT, OUTPUTS
from flawline.runtime.letterbox import Letterbox
from flawline.training.balancing import balance_residual_paths
from flawline.training.examples import Example, Examples
from flawline.training.rounding import round_weights

PROBING_VIEWS = 16


class _Calibration(CalibrationDataReader):
    def __init__(self, views: Iterable[Frame]) -> None:
        self._views = iter(views)

    def get_next(self) -> dict[str, Frame] | None:
        view = next(self._views, None)
        return None if view is None else {INPUT: view[None]}


def _telling_view(example: Example, letterbox: Letterbox) -> Frame:
    """Return the view nearest to a box: ranges measured on clean tiles would clip defects."""
    windows = np.array(letterbox.windows(example.pixels))
    nearest = np.abs(windows - example.xyxy[0]).sum(axis=1).argmin() if len(example.xyxy) else 0
    return letterbox.views(example.pixels)[nearest]


def quantise(model: bytes, examples: Examples) -> bytes:
    """Return an INT8 copy of the model, with ranges measured on the examples."""
    views = [_telling_view(examples[i], examples.letterbox) for i in range(len(examples))]
    with TemporaryDirectory() as scratch:
        exported, folded, out = (
            Path(scratch, f"{name}.onnx") for name in ("fp32", "folded", "int8")
        )
        exported.write_bytes(model)
        # The quantiser gives its advice to the root logger.
        logging.disable(logging.WARNING)
        try:
            quant_pre_process(exported, folded, skip_symbolic_shape=True)
            proto = onnx.load(folded)
            # Folding expands hard-swish into nodes without names, which could not be excluded.
            for node in proto.graph.node:
                node.name = node.name or node.output[0]
            probes = spread(views, PROBING_VIEWS)
            balance_residual_paths(proto, probes)
            in_float = _float_nodes(proto.graph)
            round_weights(proto, probes, skip=in_float)
            quantize_static(
                proto,
                out,
                _Calibration(views),
                quant_format=QuantFormat.QDQ,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                per_channel=True,
                # 8-bit weights overflow on processors without VNNI, which many line PCs are.
                reduce_range=True,
                nodes_to_exclude=in_float,
                # What reads a convolution rounds its output, so the last ones' stay exact.
                extra_options={"OpTypesToExcludeOutputQuantization": ["Conv"]},
            )
        finally:
            logging.disable(logging.NOTSET)
        return out.read_bytes()


def _float_nodes(graph: onnx.GraphProto) -> list[str]:
    """Name what comes before the first convolution, and the decoding after the last ones.

    Pixel positions and scores have no common 8-bit scale.
    """
    before = _walk(graph.node, {INPUT}, lambda node: (node.input, node.output))
    outputs = set(OUTPUTS[:2])
    after = _walk(reversed(graph.node), outputs, lambda node: (node.output, node.input))
    summary = _walk(reversed(graph.node), set(OUTPUTS[2:]), lambda node: (node.output, node.input))
    after += [node for node in summary if "/model." not in node.name]
    ends = [node for node in (*before, *after) if node.op_type != "Conv"]
    return [node.name for node in (*ends, *_fragile_opening(graph))]


def _fragile_opening(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Return a trunk's stem and first block, if that block starts depthwise as MobileNetV3's does.

    It magnifies the stem's faint channels, which 8 bits would have rounded away.
    """
    nodes = list(graph.node)
    block = [index for index, node in enumerate(nodes) if "/blocks.0/" in node.name]
    return nodes[: block[-1] + 1] if block and "/conv_dw/" in nodes[block[0]].name else []


def _walk(
    nodes: Iterable[onnx.NodeProto],
    tensors: set[str],
    ends: Callable[[onnx.NodeProto], tuple[Iterable[str], Iterable[str]]],
) -> list[onnx.NodeProto]:
    """Return the nodes that `tensors` lead to, up to and with the nearest convolutions."""
    reached = []
    for node in nodes:
        near, far = ends(node)
        if tensors.intersection(near):
            reached.append(node)
            if node.op_type != "Conv":
                tensors.update(far)
    return reached
