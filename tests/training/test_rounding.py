import numpy as np
import onnx.parser
import pytest
import torch
from onnx import numpy_helper

from flawline.runtime.engine import OnnxRuntime
from flawline.training.rounding import STEPS, round_together, round_weights


def plainly_rounded(weights, dims):
    step = weights.abs().amax(dims, keepdim=True) / STEPS
    return (weights / step).round() * step


@pytest.mark.parametrize(("groups", "filters", "size"), [(1, 8, 72), (16, 1, 25)])
def test_weights_land_on_the_quantisers_steps_with_less_error(groups, filters, size):
    torch.manual_seed(0)
    weights = torch.randn(groups, filters, size)
    # Neighbouring pixels are much alike.
    patches = torch.randn(groups, size, 3) @ torch.randn(groups, 3, 500)
    patches += 0.1 * torch.randn_like(patches)
    rounded = round_together(weights, patches)
    torch.testing.assert_close(plainly_rounded(rounded, 2), rounded)
    ours, plain = ((w - weights) @ patches for w in (rounded, plainly_rounded(weights, 2)))
    assert ours.norm() < 0.6 * plain.norm()


def test_a_texture_filter_lets_no_brightness_through():
    torch.manual_seed(0)
    kernels = torch.randn(8, 1, 3, 3)
    kernels -= kernels.mean((2, 3), keepdim=True)
    views = list(np.random.default_rng(0).integers(198, 203, (4, 20, 20, 1), np.uint8))

    def graph(kernels):
        model = onnx.parser.parse_model("""
            <ir_version: 9, opset_import: ["": 17]>
            texture (uint8[1,20,20,1] frame) => (float[1,8,18,18] boxes, float[1,8,18,18] scores) {
                pixels = Cast<to=1>(frame)
                planar = Transpose<perm=[0,3,1,2]>(pixels)
                scores = Conv<kernel_shape=[3,3], dilations=[1,1], pads=[0,0,0,0], strides=[1,1],
                              group=1>(planar, kernels, bias)
                boxes = Identity(scores)
            }""")
        stored = {"kernels": kernels.numpy(), "bias": np.zeros(8, np.float32)}
        model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in stored.items())
        return model

    models = graph(kernels), graph(kernels), graph(plainly_rounded(kernels, (1, 2, 3)))
    round_weights(models[1], views, skip=())
    true, ours, plain = (OnnxRuntime(m.SerializeToString())(views[0]).scores for m in models)
    assert 0 < np.abs(ours - true).mean() < np.abs(plain - true).mean() / 20
