"""A few numbers that sum up what the model saw in a frame, for the drift monitor."""

import torch
from torch import Tensor


def embed(levels: list[Tensor]) -> Tensor:
    """From the head's 1×C×H×W inputs, finest first, to one vector."""
    return torch.cat([levels[-1].mean(dim=(0, 2, 3)), levels[0].amax(dim=(0, 2, 3))])
