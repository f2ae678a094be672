from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close
from ultralytics.utils.loss import v8DetectionLoss

from flawline.core.params import BoxLossName, ModelParams
from flawline.models.assignment import NO_BOX, Truth
from flawline.models.box_loss import BoxLoss
from flawline.models.catalog import build_model
from flawline.models.loss import DetectionLoss
from flawline.models.overlap import BoxPairs

PREDICTED = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 2], [0, 0, 2, 2]])
TARGET = torch.tensor([[1.0, 1, 5, 5], [1, 0, 4, 6], [3, 4, 5, 6]])
STRIDES = torch.full((3, 1), 8.0)
COUNTED = torch.ones(3, 1, dtype=torch.bool)
EXPECTED = {
    "giou": [0.6887, 0.8667, 1.7333],
    "diou": [0.6487, 0.7817, 1.4098],
    "ciou": [0.6487, 0.8142, 1.4098],
    "eiou": [0.6487, 1.2887, 1.4098],
    "siou": [0.6479, 0.8192, 1.3412],
    "wiou": [0.5965, 0.7757, 1.8129],
    "inner-iou": [0.7795, 0.9747, 1.4098],
    "nwd": [0.1046, 0.2037, 0.3234],
    "blend": [0.5127, 0.6616, 1.1382],
}
every_loss = pytest.mark.parametrize("name", BoxLossName.__args__)


def box_loss(name, **settings):
    return BoxLoss(name, ModelParams(**settings))


@every_loss
def test_values(name):
    loss = box_loss(name).overlap(BoxPairs(PREDICTED, TARGET), STRIDES, COUNTED)
    assert_close(loss, torch.tensor(EXPECTED[name])[:, None], atol=1e-4, rtol=0)


def test_nwd_in_pixels():
    loss = box_loss("nwd", nwd_units="pixel").overlap(BoxPairs(PREDICTED, TARGET), STRIDES, COUNTED)
    assert loss.flatten().tolist() == pytest.approx([0.5868, 0.8383, 0.9561], abs=1e-4)


@every_loss
def test_identical_boxes_cost_nothing_and_have_finite_gradients(name):
    predicted = TARGET.clone().requires_grad_()
    loss = box_loss(name).overlap(BoxPairs(predicted, TARGET), STRIDES, COUNTED)
    loss.sum().backward()
    assert loss.abs().max() < 1e-4
    assert predicted.grad.isfinite().all()


def test_wiou_learns_what_is_usual_only_from_training_batches_with_boxes():
    loss = box_loss("wiou")
    loss.overlap(BoxPairs(PREDICTED, TARGET), STRIDES, ~COUNTED)
    with torch.no_grad():
        loss.overlap(BoxPairs(TARGET, TARGET), STRIDES, COUNTED)
    assert loss.usual_iou_loss == 1

    loss.overlap(BoxPairs(TARGET, TARGET), STRIDES, COUNTED)
    assert loss.usual_iou_loss.item() ** 7000 == pytest.approx(0.5, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("params", [{"name": "fmv-yolo", "blend_alpha": 1}, {"name": "yolo26n"}])
def test_with_ciou_the_loss_and_its_gradient_are_ultralytics(params, seed):
    torch.manual_seed(seed)
    model = build_model(ModelParams(**params), classes=3)
    model.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    outputs = model(torch.rand(3, 3, 64, 96))
    corners, sizes = 30 * torch.rand(3, 4, 2), 12 + 30 * torch.rand(3, 4, 2)
    truth = Truth(torch.cat([corners, corners + sizes], dim=2), torch.randint(NO_BOX, 3, (3, 4)))
    real = truth.classes != NO_BOX
    xywh = torch.cat([corners + sizes / 2, sizes], dim=2) / torch.tensor([96, 64] * 2)
    batch = {"batch_idx": real.nonzero()[:, 0], "cls": truth.classes[real], "bboxes": xywh[real]}

    ours = DetectionLoss(model, (96, 64))(outputs, truth)
    theirs = v8DetectionLoss(model)(outputs, batch)[0] / 3
    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    maps = outputs["boxes"], outputs["scores"]
    assert_close(torch.autograd.grad(ours.sum(), maps), torch.autograd.grad(theirs.sum(), maps))


@every_loss
def test_padding_costs_nothing(name):
    model = build_model(ModelParams(name="yolov8n", box_loss=name), classes=2)
    outputs = model(torch.rand(2, 3, 64, 64))
    xyxy = torch.tensor([[5.0, 9, 50, 40], [0, 0, 0, 0]]).repeat(2, 1, 1)
    classes = torch.tensor([[1, NO_BOX], [NO_BOX, NO_BOX]])
    padded = DetectionLoss(model, (64, 64))(outputs, Truth(xyxy, classes))
    assert_close(
        padded, DetectionLoss(model, (64, 64))(outputs, Truth(xyxy[:, :1], classes[:, :1]))
    )
    assert torch.autograd.grad(padded.sum(), outputs["boxes"])[0].isfinite().all()


@pytest.mark.parametrize(
    ("name", "asked", "used"),
    [
        ("fmv-yolo", None, "blend"),
        ("emn-net", None, "nwd"),
        ("emn-net", "ciou", "ciou"),
        ("yolov8n", None, "ciou"),
        ("yolo26n", "siou", "siou"),
    ],
)
def test_each_model_has_its_papers_loss_unless_told_otherwise(name, asked, used):
    model = build_model(ModelParams(name=name, box_loss=asked), classes=2)
    assert DetectionLoss(model, (64, 64)).box_loss.name == used
