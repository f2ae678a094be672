import pytest
import torch
from torch.testing import assert_close
from ultralytics.utils.loss import v8DetectionLoss

from flawline.core.params import BoxLossName, ModelParams
from flawline.models.box_loss import BoxLoss
from flawline.models.catalog import build_model
from flawline.models.overlap import BoxPairs

PREDICTED = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 2], [0, 0, 2, 2]])
TARGET = torch.tensor([[1.0, 1, 5, 5], [1, 0, 4, 6], [3, 4, 5, 6]])
STRIDES = torch.full((3, 1), 8.0)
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
    return BoxLoss(name, ModelParams(**settings), reg_max=16)


@every_loss
def test_values(name):
    loss = box_loss(name).overlap(BoxPairs(PREDICTED, TARGET), STRIDES)
    assert_close(loss, torch.tensor(EXPECTED[name])[:, None], atol=1e-4, rtol=0)


def test_nwd_in_pixels():
    loss = box_loss("nwd", nwd_units="pixel").overlap(BoxPairs(PREDICTED, TARGET), STRIDES)
    assert loss.flatten().tolist() == pytest.approx([0.5868, 0.8383, 0.9561], abs=1e-4)


@every_loss
def test_identical_boxes_cost_nothing_and_have_finite_gradients(name):
    predicted = TARGET.clone().requires_grad_()
    loss = box_loss(name).overlap(BoxPairs(predicted, TARGET), STRIDES)
    loss.sum().backward()
    assert loss.abs().max() < 1e-4
    assert predicted.grad.isfinite().all()


@every_loss
def test_anchors_are_weighted_by_their_target_score(name):
    def total(foreground):
        scores = torch.tensor([[[0.5, 0.0], [0.0, 0.0], [0.0, 0.25]]])
        return box_loss(name)(
            torch.zeros(1, 3, 64),
            PREDICTED[None],
            torch.full((3, 2), 2.0),
            TARGET[None],
            scores,
            scores.sum(),
            torch.tensor([foreground]),
            torch.tensor([64.0, 64.0]),
            STRIDES,
        )[0].item()

    first, _, third = EXPECTED[name]
    assert total([True, False, True]) == pytest.approx((2 * first + third) / 3, abs=1e-4)
    assert total([False, False, False]) == 0


def test_wiou_learns_what_is_usual_only_from_training_batches_with_boxes():
    loss = box_loss("wiou")
    loss.overlap(BoxPairs(PREDICTED[:0], TARGET[:0]), STRIDES[:0])
    with torch.no_grad():
        loss.overlap(BoxPairs(TARGET, TARGET), STRIDES)
    assert loss.usual_iou_loss == 1

    loss.overlap(BoxPairs(TARGET, TARGET), STRIDES)
    assert loss.usual_iou_loss**7000 == pytest.approx(0.5, abs=1e-4)


def test_a_blend_of_only_ciou_is_the_stock_loss(make_batch):
    model = build_model(ModelParams(name="fmv-yolo", blend_alpha=1), classes=2)
    batch = make_batch()
    predictions = model(batch["img"])
    assert_close(model.loss(batch, predictions), v8DetectionLoss(model)(predictions, batch))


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
    assert model.init_criterion().bbox_loss.name == used
