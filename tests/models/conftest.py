import pytest
import torch


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


@pytest.fixture
def make_batch():
    """Return a maker of Ultralytics batches: noise, with one box in each image unless `empty`."""

    def make(images=2, channels=3, empty=False):
        boxes = 0 if empty else images
        return {
            "img": torch.rand(images, channels, 64, 96),
            "batch_idx": torch.arange(boxes, dtype=torch.float32),
            "cls": torch.zeros(boxes, 1),
            "bboxes": torch.tensor([0.5, 0.45, 0.6, 0.4]).repeat(boxes, 1),
        }

    return make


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
