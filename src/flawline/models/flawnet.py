"""FlawNet: a pretrained MobileNetV4 under a narrow neck, made of what CPUs run fastest."""

from typing import cast

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, Detect

from flawline.core.params import ModelParams
from flawline.models.detector import STRIDES, Detector, LayerTable
from flawline.models.stock import upsample
from flawline.models.trunk import trunk_stages

TRUNK = "mobilenetv4_conv_small.e2400_r224_in1k"
WIDTH = 64
# Of six, by the number of levels. The rest tell ImageNet's objects apart, and add nothing here.
COARSEST_BLOCKS = {1: 2, 3: 3}


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1) -> Conv:
    # ReLU, because it fuses into the convolution and loses least in INT8.
    return Conv(inputs, outputs, kernel, stride, g=groups, act=nn.ReLU())


class Context(nn.Module):
    """Adds a summary of the whole image to every position: texture defects have no local edge."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.local = _conv(inputs, outputs)
        self.summary = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        return self.local(features) + self.summary(features.mean(dim=(2, 3), keepdim=True))


class SlimDetect(Detect):
    """A head with one depthwise-separable block in each branch."""

    def __init__(self, classes: int, levels: int) -> None:
        super().__init__(classes, ch=(WIDTH,) * levels)
        self.cv2 = nn.ModuleList(self._branch(4 * self.reg_max) for _ in range(levels))
        self.cv3 = nn.ModuleList(self._branch(classes) for _ in range(levels))

    @staticmethod
    def _branch(outputs: int) -> nn.Sequential:
        depthwise = _conv(WIDTH, WIDTH, 3, groups=WIDTH)
        return nn.Sequential(depthwise, _conv(WIDTH, WIDTH), nn.Conv2d(WIDTH, outputs, 1))

    def bias_init(self) -> None:
        super().bias_init()
        # Boxes start about 4 strides wide, not 15, so small defects find anchors from step one.
        for branch in self.cv2:
            branch.get_parameter("2.bias").data[:] = -0.4 * torch.arange(self.reg_max).repeat(4)


class FlawNet(Detector):
    # Three times the usual weight on classes: a defect's outline is vague, but its kind is not.
    loss_gains = (7.5, 1.5, 1.5)

    def __init__(self, params: ModelParams, classes: int, channels: int) -> None:
        table, levels = LayerTable(), params.levels or 3

        def add_block(inputs: int) -> int:
            return table.chain(_conv(inputs, WIDTH), _conv(WIDTH, WIDTH, 3))

        stage3, stage4, stage5 = trunk_stages(TRUNK, channels)
        del cast(nn.Sequential, stage5.get_submodule("blocks.3"))[COARSEST_BLOCKS[levels] :]
        tap3, tap4 = table.add(stage3), table.add(stage4)
        top = table.chain(stage5, Context(stage5.out_channels, WIDTH))

        table.join(upsample(), tap4)
        top_down4 = add_block(WIDTH + stage4.out_channels)
        if levels == 1:
            maps, strides = [top_down4], STRIDES[1:2]
        else:
            table.join(upsample(), tap3)
            p3 = add_block(WIDTH + stage3.out_channels)
            table.join(_conv(WIDTH, WIDTH, 3, 2), top_down4)
            p4 = add_block(2 * WIDTH)
            table.join(_conv(WIDTH, WIDTH, 3, 2), top)
            maps, strides = [p3, p4, add_block(2 * WIDTH)], STRIDES

        table.add(SlimDetect(classes, levels), maps)
        super().__init__(table, params, channels, strides)
        # In the trunk too. A line's frames are so alike that some of its channels barely vary, and
        # a smaller epsilon blows those up into outliers that ruin the INT8 model.
        for layer in self.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.eps, layer.momentum = 1e-3, 0.03
