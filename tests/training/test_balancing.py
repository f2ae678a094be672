import numpy as np
import onnx
import pytest
import torch

from flawline.core.params import ModelParams
from flawline.models.catalog import build_model
from flawline.runtime.letterbox import Letterbox
from flawline.training.balancing import balance_residual_paths
from flawline.training.graph import ShippedGraph, as_images
from flawline.training.surgery import probe

VIEWS = list(np.random.default_rng(0).integers(0, 255, (4, 64, 64, 1), np.uint8))


def exported(name, change=lambda model: None):
    torch.manual_seed(0)
    model = build_model(ModelParams(name=name), 2, 1)
    change(model)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.bias.data.normal_(std=1e-3)  # or equal biases are shared through Identity nodes
    model.train()(as_images(torch.from_numpy(np.stack(VIEWS))))
    letterbox = Letterbox(width=64, height=64, channels=1)
    return onnx.load_from_string(ShippedGraph(model).to_onnx(letterbox))


def values(model, name):
    return np.stack([seen[name] for seen in probe(model, [name], VIEWS)])


@pytest.mark.parametrize("name", ["flawnet", "emn-net", "fmv-yolo"])
def test_the_model_computes_what_it_did(name):
    model = exported(name)
    before = values(model, "boxes")
    balance_residual_paths(model, VIEWS)
    onnx.checker.check_model(model)
    np.testing.assert_allclose(values(model, "boxes"), before, atol=0.05)


def test_a_channel_that_starts_faint_is_lifted():
    def weaken(model):
        model.get_parameter("model.1.blocks.2.0.pw_proj.bn.weight").data[0] = 0.02

    def faintness():
        peaks = np.abs(values(model, start)).max(axis=(0, 1, 3, 4))
        return np.median(peaks) / peaks[0]

    model = exported("flawnet", weaken)
    start = next(n.output[0] for n in model.graph.node if "blocks.2.0/pw_proj" in n.name)
    before = faintness()
    balance_residual_paths(model, VIEWS)
    assert faintness() < before / 4
