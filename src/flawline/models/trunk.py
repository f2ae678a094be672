"""A MobileNet from timm, cut into stages that a layer table can tap."""

import math
from collections import OrderedDict
from collections.abc import Sequence

import timm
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


def _stride_of(block: nn.Module) -> int:
    return math.prod(layer.stride[0] for layer in block.modules() if isinstance(layer, nn.Conv2d))
