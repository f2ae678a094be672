"""A MobileNet from timm, cut into stages that a layer table can tap."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import timm
import torch
from timm.models._efficientnet_blocks import UniversalInvertedResidual
from torch import nn

from flawline.models.detector import STRIDES


class TrunkStage(nn.Sequential):
    """A run of timm's layers under timm's own names, so that its weight files fit unchanged."""

    def __init__(self, timm_name: str, layers: dict[str, nn.Module]) -> None:
        super().__init__(OrderedDict(layers))
        self.timm_name = timm_name
        norms = [layer for layer in self.modules() if isinstance(layer, nn.BatchNorm2d)]
        self.out_channels = norms[-1].num_features


def trunk_stages(
    timm_name: str, channels: int, strides: Sequence[int] = STRIDES
) -> list[TrunkStage]:
    """Return stages with random weights, each ending at the last block of one of `strides`.

    The closing 1×1 convolution, which only widens the map for a classifier, is left out.
    """
    network = timm.create_model(timm_name, in_chans=channels, num_classes=0)
    blocks_by_stage: dict[int, OrderedDict[str, nn.Module]] = {s: OrderedDict() for s in strides}
    stride = _stride_of(network.conv_stem)
    for name, block in list(network.blocks.named_children())[:-1]:
        stride *= _stride_of(block)
        if stride <= max(strides):
            blocks_by_stage[min(s for s in strides if s >= stride)][name] = block

    stem = {"conv_stem": network.conv_stem, "bn1": network.bn1}
    return [
        TrunkStage(timm_name, {**(stem if index == 0 else {}), "blocks": nn.Sequential(blocks)})
        for index, blocks in enumerate(blocks_by_stage.values())
    ]


@torch.no_grad()
def even_out_channels(stages: Sequence[TrunkStage]) -> None:
    """Rescale what MobileNetV4's blocks hand on to a spread near 1, and their readers to match.

    Published weights spread some channels 50 times as far as others. Those would drown the rest
    in a new neck, and in 8 bits.
    """
    blocks: list[Any] = [
        block
        for stage in stages
        for block in stage.modules()
        if isinstance(block, UniversalInvertedResidual)
    ]
    starts = [index for index, block in enumerate(blocks) if not block.has_skip]
    for start, end in pairwise([*starts, len(blocks)]):
        writers = [block.pw_proj.bn for block in blocks[start:end]]
        spread = torch.stack([norm.weight for norm in writers]).norm(dim=0)
        for norm in writers:
            norm.weight /= spread
            norm.bias /= spread
        for reader in blocks[start + 1 : end + 1]:
            if isinstance(reader.dw_start, nn.Identity):
                reader.pw_exp.conv.weight *= spread[:, None, None]
            else:
                reader.dw_start.bn.running_mean /= spread
                reader.dw_start.bn.running_var /= spread**2


def _stride_of(block: nn.Module) -> int:
    return math.prod(layer.stride[0] for layer in block.modules() if isinstance(layer, nn.Conv2d))
