"""GSConv and the VoV-GSCSP block that is built from it."""

import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Conv


class GSConv(nn.Module):
    """Makes half of its channels with a full convolution, and the rest from those, depthwise."""

    def __init__(self, inputs: int, outputs: int, size: int, activate: bool = True) -> None:
        super().__init__()
        half = outputs // 2
        self.full = Conv(inputs, half, size, act=activate)
        self.depthwise = Conv(half, half, 5, g=half, act=activate)

    def forward(self, x: Tensor) -> Tensor:
        full = self.full(x)
        return evens_then_odds(torch.cat((full, self.depthwise(full)), dim=1))


def evens_then_odds(x: Tensor) -> Tensor:
    """Reorder the channels. Slices keep a channels-last layout, where a reshape would lose it."""
    return torch.cat((x[:, 0::2], x[:, 1::2]), dim=1)


class GSBottleneck(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            GSConv(channels, channels, 1), GSConv(channels, channels, 3, activate=False)
        )
        self.shortcut = Conv(channels, channels, act=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class VoVGSCSP(nn.Module):
    """Sends half of its channels through `depth` bottlenecks, then merges the halves."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        half = outputs // 2
        self.plain = Conv(inputs, half)
        self.processed = nn.Sequential(
            Conv(inputs, half), *(GSBottleneck(half) for _ in range(depth))
        )
        self.merge = Conv(outputs, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat((self.plain(x), self.processed(x)), dim=1))
