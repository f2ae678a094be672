import io

import onnxruntime
import pytest
import torch
from torch.testing import assert_close
from ultralytics.nn.tasks import DetectionModel

from flawline.core.params import ModelName, ModelParams
from flawline.models.catalog import build_model
from flawline.models.trunk import TrunkStage

MODELS = [ModelParams(name=name) for name in ModelName.__args__]
VARIANTS = [ModelParams(name="fmv-yolo", attention=name) for name in ("eca", "mca", "se")]
VARIANTS.append(ModelParams(levels=1))
PAPERS = [ModelParams(name="fmv-yolo"), ModelParams(name="emn-net")]


def over(models):
    names = [f"{p.name}-{p.attention}" if p.attention else p.name for p in models]
    return pytest.mark.parametrize("params", models, ids=names)


def assert_same_predictions(actual, expected):
    assert_close(actual[:, :4], expected[:, :4], atol=0.1, rtol=0)
    assert_close(actual[:, 4:], expected[:, 4:], atol=1e-3, rtol=0)


@over(MODELS + VARIANTS)
def test_one_grey_image_gives_every_trainable_parameter_a_gradient(params, loss_of):
    model = build_model(params, classes=2, channels=1).to(memory_format=torch.channels_last)
    losses = loss_of(model, images=1)
    losses.sum().backward()

    assert (losses > 0).all()
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            assert parameter.grad is not None and parameter.grad.isfinite().all(), name


@over([*PAPERS, ModelParams(name="yolo26n")])
def test_a_batch_of_good_parts_has_only_a_class_loss(params, loss_of):
    losses = loss_of(build_model(params, classes=2), empty=True)
    losses.sum().backward()
    box, classes, dfl = losses.tolist()
    assert box == dfl == 0 < classes


@over(MODELS)
def test_dense_predictions_survive_fusing(params, settle):
    images = torch.rand(4, 3, 64, 96)
    model = settle(build_model(params, classes=2), images)
    with torch.no_grad():
        predictions = model(images)[0]
        fused = model.fuse(verbose=False)(images)[0]

    assert predictions.shape == (4, 4 + 2, sum(64 * 96 // s**2 for s in model.stride.tolist()))
    assert ((predictions[:, 4:] > 0) & (predictions[:, 4:] < 1)).all()
    assert_same_predictions(fused, predictions)


@pytest.mark.parametrize(
    ("stock_name", "switches"),
    [
        ("yolo11n", {"name": "fmv-yolo", "attention": "c2psa", "msaf": False, "neck": "c3k2"}),
        ("yolov8n", {"name": "emn-net", "backbone": "yolov8n", "ela": False}),
        ("yolov5n", {"name": "yolov5n"}),
        ("yolov10n", {"name": "yolov10n"}),
        ("yolo26n", {"name": "yolo26n"}),
    ],
)
def test_with_every_switch_off_a_model_is_the_stock_one(stock_name, switches, settle):
    images = torch.rand(2, 3, 64, 96)
    stock = settle(DetectionModel(f"{stock_name}.yaml", nc=3, verbose=False), images)
    model = build_model(ModelParams(**switches), classes=3).eval()
    model.load_state_dict({k: v for k, v in stock.state_dict().items() if "one2one" not in k})
    with torch.no_grad():
        assert torch.equal(model(images)[0], stock(images)[0])


class Dense(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, images):
        return self.model(images)[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")
@over([*PAPERS, ModelParams(name="fmv-yolo", attention="mca"), ModelParams(name="yolo26n")])
def test_onnx_runtime_agrees_at_a_size_that_the_grids_do_not_divide(params, settle):
    images = torch.rand(4, 3, 96, 160)
    model = settle(build_model(params, classes=3), images).fuse(verbose=False)
    with torch.inference_mode():
        expected = model(images[:1])[0]

    onnx = io.BytesIO()
    torch.onnx.export(
        Dense(model).eval(), images[1:2], onnx, input_names=["x"], dynamo=False, opset_version=18
    )
    (actual,) = onnxruntime.InferenceSession(onnx.getvalue()).run(None, {"x": images[:1].numpy()})
    assert_same_predictions(torch.from_numpy(actual), expected)


@pytest.mark.parametrize(("name", "in_trunk"), [("flawnet", 1e-3), ("emn-net", 1e-5)])
def test_a_trunk_has_the_epsilon_that_suits_its_weights(name, in_trunk):
    layers = build_model(ModelParams(name=name), 3).model
    epsilons = {
        (isinstance(layer, TrunkStage), norm.eps)
        for layer in layers
        for norm in layer.modules()
        if isinstance(norm, torch.nn.BatchNorm2d)
    }
    assert epsilons == {(True, in_trunk), (False, 1e-3)}
