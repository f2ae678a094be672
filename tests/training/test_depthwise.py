import copy

import pytest
import torch
from torch import nn

from flawline.training.depthwise import quicken_depthwise


@pytest.mark.parametrize(("taps", "stride"), [(3, 2), (5, 1), (5, 2), (7, 1), (7, 2)])
@pytest.mark.parametrize("size", [(12, 12), (7, 10), (10, 7), (1, 1)])
def test_outputs_and_gradients_are_those_of_torch(taps, stride, size):
    torch.manual_seed(0)
    usual = nn.Conv2d(8, 8, taps, stride, taps // 2, groups=8, bias=False)
    quick = copy.deepcopy(usual)
    quicken_depthwise(quick)
    maps = torch.randn(3, 8, *size).to(memory_format=torch.channels_last).requires_grad_()
    wanted, found = usual(maps), quick(maps)
    assert type(found.grad_fn) is not type(wanted.grad_fn)
    torch.testing.assert_close(found, wanted)
    gradient = torch.randn_like(wanted)
    torch.testing.assert_close(
        torch.autograd.grad(found, (maps, quick.weight), gradient),
        torch.autograd.grad(wanted, (maps, usual.weight), gradient),
        atol=1e-4,
        rtol=1e-4,
    )
