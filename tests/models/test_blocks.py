import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from flawline.models.attention import ECA, ELA, FCA, MCA, SE
from flawline.models.emn_net import TRUNK
from flawline.models.msaf import GRIDS, MSAF, pool, spread
from flawline.models.slim_neck import VoVGSCSP, evens_then_odds
from flawline.models.trunk import trunk_stages


@pytest.mark.parametrize(
    ("module", "gate"), [(FCA(32), 0.5), (ECA(), 0.5), (SE(32), 0.5), (MCA(), 0.5), (ELA(32), 0.25)]
)
def test_attention_with_zero_weights_scales_evenly(module, gate):
    for parameter in module.parameters():
        nn.init.zeros_(parameter)
    x = torch.randn(2, 32, 5, 7)
    assert_close(module(x), x * gate)


def test_fca_gate():
    fca = FCA(8).requires_grad_(False)
    fca.local.weight.copy_(torch.tensor([0.0, 1, 1]))
    nn.init.eye_(fca.overall.weight)
    nn.init.zeros_(fca.overall.bias)
    gate = fca.logits(torch.tensor([[1.0, 0, 0, 0, 0, 0, 0, 1]])).sigmoid()[0]
    expected = [0.8027, 0.7311, 0.7311, 0.7311, 0.7311, 0.7795, 0.8410, 0.7116]
    assert gate.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("size", [(6, 6), (2, 3), (20, 10), (32, 80)])
def test_pooling_and_spreading_equal_those_of_torch(grid, size):
    x = torch.randn(2, 3, *size)
    pooled = pool(x, grid)
    assert_close(pooled, functional.adaptive_avg_pool2d(x, grid))
    assert_close(spread(pooled, like=x), functional.interpolate(pooled, size))


def test_msaf_follows_its_equation():
    msaf = MSAF(16).eval()
    context, spatial = torch.randn(2, 2, 16, 10, 20)
    both = context + spatial
    logits = msaf.local(both)
    for grid, branch in zip(GRIDS, msaf.pooled, strict=True):
        pooled = functional.adaptive_avg_pool2d(both, grid)
        logits += functional.interpolate(branch(pooled), (10, 20))
    share = logits.sigmoid()

    assert_close(msaf([context, spatial]), context * share + spatial * (1 - share))
    assert_close(msaf([context, context]), context)


def test_gsconv_reorder():
    assert evens_then_odds(torch.arange(8)[None]).tolist() == [[0, 2, 4, 6, 1, 3, 5, 7]]


@pytest.mark.parametrize("module", [FCA(32), MCA(), ELA(32), MSAF(32), VoVGSCSP(32, 32, 1)])
def test_blocks_keep_a_channels_last_layout(module):
    x = torch.randn(2, 32, 6, 10).to(memory_format=torch.channels_last)
    y = module([x, x] if isinstance(module, MSAF) else x)
    assert y.is_contiguous(memory_format=torch.channels_last)


def test_the_emn_net_trunk_is_mobilenetv3_small():
    def describe(block):
        project = block.conv_pwl if hasattr(block, "conv_pwl") else block.conv_pw
        depthwise = block.conv_dw
        sizes = depthwise.kernel_size[0], depthwise.out_channels, project.out_channels
        return *sizes, depthwise.stride[0]

    stages = trunk_stages(TRUNK, channels=3)
    assert [[describe(b) for group in stage.blocks for b in group] for stage in stages] == [
        [(3, 16, 16, 2), (3, 72, 24, 2), (3, 88, 24, 1)],
        [(5, 96, 40, 2), (5, 240, 40, 1), (5, 240, 40, 1), (5, 120, 48, 1), (5, 144, 48, 1)],
        [(5, 288, 96, 2), (5, 576, 96, 1), (5, 576, 96, 1)],
    ]
