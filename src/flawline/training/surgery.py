"""Looking into an ONNX graph, and changing its weights."""

from collections.abc import Iterator, Sequence

import onnx
import onnxruntime
from onnx import numpy_helper

from flawline.core.boxes import Floats
from flawline.core.images import Frame
from flawline.runtime.engine import INPUT


def probe(
    model: onnx.ModelProto, tensors: Sequence[str], views: Sequence[Frame]
) -> Iterator[dict[str, Floats]]:
    """Yield, for each view, the values of the named tensors."""
    names = list(dict.fromkeys(tensors))
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    # One thread, since idle ones would spin on the cores that torch needs in between.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(probed.SerializeToString(), options)
    for view in views:
        yield dict(zip(names, session.run(names, {INPUT: view[None]}), strict=True))


class Weights:
    """A graph's stored arrays, by the node that reads each and its place among the inputs."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph = graph
        self._stored = {tensor.name: tensor for tensor in graph.initializer}

    def has_kernels_and_bias(self, node: onnx.NodeProto) -> bool:
        ranks = [len(self._stored[name].dims) for name in node.input[1:] if name in self._stored]
        return node.op_type == "Conv" and ranks == [4, 1]

    def __getitem__(self, place: tuple[onnx.NodeProto, int]) -> Floats:
        node, index = place
        return numpy_helper.to_array(self._stored[node.input[index]]).copy()

    def __setitem__(self, place: tuple[onnx.NodeProto, int], values: Floats) -> None:
        node, index = place
        # Under a new name, since equal arrays of different nodes may be stored as one.
        node.input[index] = name = f"{node.name}/{node.input[index]}"
        self._stored[name] = numpy_helper.from_array(values, name)

    def save(self) -> None:
        used = {name for node in self._graph.node for name in node.input}
        del self._graph.initializer[:]
        self._graph.initializer.extend(t for name, t in self._stored.items() if name in used)
