import pytest
import torch

from flawline.core.params import ModelParams
from flawline.models.catalog import build_model
from flawline.training.batches import Batch
from flawline.training.hardware import Hardware
from flawline.training.learner import Learner
from flawline.training.muon import STEP_SIZE, Muon, orthogonal
from flawline.training.recipes import Recipe


def muon_of(kernel):
    group = {"params": [kernel], "lr": torch.tensor(0.01, device=kernel.device), "weight_decay": 0}
    return Muon([group], torch.float32)


@pytest.mark.parametrize("shape", [(16, 72), (72, 16)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_matrices_of_any_scale_come_out_nearly_orthogonal(shape, dtype):
    torch.manual_seed(0)
    matrices = torch.randn(3, *shape) * torch.tensor([1e-3, 1, 1e3])[:, None, None]
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    values = left.mT @ orthogonal(matrices, dtype).float() @ right.mT
    torch.testing.assert_close(values, 0.95 * torch.eye(16).expand(3, 16, 16), atol=0.3, rtol=0)


def test_a_step_goes_against_the_gradient_by_a_known_size():
    torch.manual_seed(0)
    kernel = torch.zeros(8, 12, 3, 5, requires_grad=True)
    kernel.grad = 100 * torch.randn_like(kernel)
    muon_of(kernel).step()
    assert torch.cosine_similarity(kernel.flatten(), kernel.grad.flatten(), dim=0) < -0.9
    assert kernel.square().mean().sqrt().item() == pytest.approx(0.01 * STEP_SIZE, rel=0.3)


def test_a_step_reads_no_value_back_as_a_replay_requires():
    kernel = torch.zeros(8, 12, 3, 3, device="meta", requires_grad=True)
    kernel.grad = torch.empty_like(kernel)
    (muon := muon_of(kernel)).step()
    assert muon.state[kernel]["momentum"].is_meta


def test_a_restored_learner_goes_on_exactly_as_the_first():
    def start():
        torch.manual_seed(0)
        model = build_model(ModelParams(), 2, 1)
        return Learner(model, (64, 64), Recipe(optimiser="muon"), Hardware.claim("cpu"))

    first, second = start(), start()
    frames = torch.randint(255, (4, 64, 64, 1), dtype=torch.uint8)
    batch = Batch(frames, torch.tensor([[[8.0, 8, 40, 30]]] * 4), torch.ones(4, 1, dtype=int))
    first.step(batch, 1, 0)
    second.restore({name: value.contiguous().clone() for name, value in first.state().items()})
    for learner in (first, second):
        learner.step(batch, 0.5, 1)
    assert any(name.startswith("Muon.") for name in first.state())
    torch.testing.assert_close(second.state(), first.state(), atol=0, rtol=0)
