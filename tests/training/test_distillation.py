import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from flawline.core.params import ModelParams
from flawline.models.catalog import build_model
from flawline.training.distillation import Teachers, _chances, _turned_guess, distillation_loss


def symmetric_model(images):
    """Scores each cell by its mean, and each side by the mean of the cell's half on that side."""
    levels, sides = [], []
    for stride in (8, 16):
        halves = functional.avg_pool2d(images, stride // 2)
        across, down = (functional.avg_pool2d(halves, pair) for pair in ((2, 1), (1, 2)))
        parts = across[..., ::2], down[:, :, ::2], across[..., 1::2], down[:, :, 1::2]
        sides.append(torch.cat([bin_ for part in parts for bin_ in (part, -part)], 1).flatten(2))
        levels.append(functional.avg_pool2d(images, stride))
    scores = torch.cat([level.flatten(2) for level in levels], 2)
    return {"feats": levels, "scores": scores, "boxes": torch.cat(sides, 2)}


@pytest.fixture
def images():
    return 10 * torch.randn(2, 1, 32, 48, generator=torch.Generator().manual_seed(0))


def test_a_guess_at_turned_images_is_turned_back(images):
    assert_close(_turned_guess(symmetric_model, images), _chances(symmetric_model(images)))


def test_the_loss_is_least_where_the_student_agrees(images):
    guess = _chances(symmetric_model(images))

    def pull(shown):
        distillation_loss(symmetric_model(shown.requires_grad_()), *guess).sum().backward()
        return shown.grad.norm()

    assert pull(images.clone()) < 1e-4 * pull(images.flip(3))


def test_teachers_read_no_value_back_as_a_replay_requires():
    model = build_model(ModelParams(), 2, 1)
    teachers = Teachers([model, model], torch.device("meta"))
    images = torch.empty(2, 1, 64, 96, device="meta")
    assert distillation_loss(model.to("meta")(images), *teachers.guess(images)).is_meta
