"""Multi-scale attention fusion, which blends a neck map with the backbone map of its shape."""

import torch
from torch import Tensor, nn
from torch.nn import functional

GRIDS = (1, 4, 8, 16)
FINEST_GRID = max(GRIDS)


class MSAF(nn.Module):
    """Takes [context, spatial], and weighs one against the other at each channel and position."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.local = _branch(channels)
        self.pooled = nn.ModuleList(_branch(channels) for _ in GRIDS)

    def forward(self, maps: list[Tensor]) -> Tensor:
        context, spatial = maps
        both = context + spatial
        # The grids nest, so they add up on the finest one and are spread to full size only once.
        regional = sum(
            functional.interpolate(branch(pool(both, grid)), scale_factor=FINEST_GRID / grid)
            for grid, branch in zip(GRIDS, self.pooled, strict=True)
        )
        assert isinstance(regional, Tensor)
        share = (self.local(both) + spread(regional, like=both)).sigmoid()
        return spatial + share * (context - spatial)


def pool(x: Tensor, grid: int) -> Tensor:
    """Adaptive average pooling, in a form that exports where the grid does not divide the map."""

    def averages(length: int) -> Tensor:
        cell = torch.arange(grid, device=x.device)[:, None]
        position = torch.arange(length, device=x.device)
        inside = ((position + 1) * grid > cell * length) & (position * grid < (cell + 1) * length)
        weights = inside.to(x.dtype)
        return weights / weights.sum(dim=1, keepdim=True)

    return _resample(x, averages(x.shape[2]), averages(x.shape[3]))


def spread(x: Tensor, like: Tensor) -> Tensor:
    """Nearest-neighbour resizing of a square grid, in integers.

    `interpolate` finds the neighbour in floats, and at some sizes (41 rows, for one) it picks
    another than ONNX Runtime does.
    """
    grid = x.shape[2]

    def copies(length: int) -> Tensor:
        nearest = torch.arange(length, device=x.device) * grid // length
        return (nearest[:, None] == torch.arange(grid, device=x.device)).to(x.dtype)

    return _resample(x, copies(like.shape[2]), copies(like.shape[3]))


def _resample(x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """Return rows · x · columnsᵀ for each channel, without copying a channels-last map."""
    batch, channels, height, width = x.shape
    by_row = rows[None] @ x.permute(0, 2, 3, 1).reshape(batch, height, width * channels)
    by_cell = columns[None, None] @ by_row.reshape(batch, -1, width, channels)
    return by_cell.permute(0, 3, 1, 2)


def _branch(channels: int) -> nn.Sequential:
    hidden = channels // 4
    return nn.Sequential(
        nn.Conv2d(channels, hidden, 1),
        _BatchNorm(hidden),
        nn.ReLU(inplace=True),
        nn.Conv2d(hidden, channels, 1),
        _BatchNorm(channels),
    )


class _BatchNorm(nn.BatchNorm2d):
    """Uses its running statistics on one image pooled to one cell, which has no variance."""

    def __init__(self, channels: int) -> None:
        # As Ultralytics sets every plain batch norm.
        super().__init__(channels, eps=1e-3, momentum=0.03)

    def forward(self, input: Tensor) -> Tensor:
        if self.training and input.numel() == self.num_features:
            return functional.batch_norm(
                input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps
            )
        return super().forward(input)
