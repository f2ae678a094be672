"""Attention modules. Each takes a B × C × H × W map and scales it by gates between 0 and 1."""

import math

import torch
from torch import Tensor, nn


class SlidingFilter(nn.Conv1d):
    """One filter slid along each row of a B × N matrix."""

    def __init__(self, size: int, bias: bool = False) -> None:
        super().__init__(1, 1, size, padding=size // 2, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.unsqueeze(1)).flatten(1)


class ChannelAttention(nn.Module):
    """One gate per channel, computed from the channels' means."""

    def logits(self, means: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return x * self.logits(x.mean(dim=(2, 3))).sigmoid()[:, :, None, None]


class FCA(ChannelAttention):
    """Fine-grained channel attention: correlates a local and a global view of the channels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        size = int((math.log2(channels) + 1) / 2)
        self.local = SlidingFilter(size if size % 2 else size + 1)
        self.overall = nn.Linear(channels, channels)
        self.balance = nn.Parameter(torch.tensor([-0.8]))

    def logits(self, means: Tensor) -> Tensor:
        local, overall = self.local(means), self.overall(means)
        # The row and column sums of overall·localᵀ, without forming the C × C matrix.
        rows = overall * local.sum(dim=1, keepdim=True)
        columns = local * overall.sum(dim=1, keepdim=True)
        share = self.balance.sigmoid()
        return self.local(share * rows.sigmoid() + (1 - share) * columns.sigmoid())


class ECA(ChannelAttention):
    """Efficient channel attention: each channel looks at its two neighbours."""

    def __init__(self) -> None:
        super().__init__()
        self.local = SlidingFilter(3, bias=True)

    def logits(self, means: Tensor) -> Tensor:
        return self.local(means)


class SE(ChannelAttention):
    """Squeeze and excitation."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.squeeze = nn.Linear(channels, channels // 16, bias=False)
        self.excite = nn.Linear(channels // 16, channels, bias=False)

    def logits(self, means: Tensor) -> Tensor:
        return self.excite(self.squeeze(means).relu())


class MCA(nn.Module):
    """Multidimensional collaborative attention: the mean of a row gate and a column gate."""

    def __init__(self) -> None:
        super().__init__()
        self.rows = _SpreadGate(across=(1, 3))
        self.columns = _SpreadGate(across=(1, 2))

    def forward(self, x: Tensor) -> Tensor:
        return x * ((self.rows(x)[:, None, :, None] + self.columns(x)[:, None, None, :]) / 2)


class _SpreadGate(nn.Module):
    """A gate from the mean and the standard deviation across two axes."""

    def __init__(self, across: tuple[int, int]) -> None:
        super().__init__()
        self.across = across
        self.mix = nn.Parameter(torch.rand(2))
        self.local = SlidingFilter(3)

    def forward(self, x: Tensor) -> Tensor:
        mean = x.mean(dim=self.across)
        deviation = (x.var(dim=self.across) + 1e-6).sqrt()
        weights = 0.5 + self.mix.sigmoid()
        return self.local(weights[0] * mean + weights[1] * deviation).sigmoid()


class ELA(nn.Module):
    """Efficient local attention, variant L: per channel, a gate for each row and each column."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Conv1d(channels, channels, 7, padding=3, groups=channels // 8, bias=False),
            nn.GroupNorm(16, channels),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = self.gate(x.mean(dim=3)), self.gate(x.mean(dim=2))
        return x * rows.unsqueeze(3) * columns.unsqueeze(2)
