import pytest
import torch

from flawline.models.assignment import NO_BOX, Truth
from flawline.models.loss import DetectionLoss


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def loss_of():
    """Return a function that gives a model's loss on noise, with a box in each image or none."""

    def run(model, images=2, empty=False):
        xyxy = torch.tensor([19.0, 16, 77, 42]).repeat(images, 1, 1)
        truth = Truth(xyxy, torch.full((images, 1), NO_BOX if empty else 0))
        outputs = model(torch.rand(images, model.channels, 64, 96))
        return DetectionLoss(model, (96, 64))(outputs, truth)

    return run


@pytest.fixture
def settle():
    """Return a function that gives a model real batch-norm statistics, and puts it in eval mode.

    Without them the signal fades out within a few layers, and any two models agree.
    """

    def run(model, images):
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            model.train()(images)
        return model.eval()

    return run
