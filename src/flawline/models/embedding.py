"""A few numbers that sum up what the model saw in a frame, for the drift monitor."""

from torch import Tensor
from torch.nn import functional


def embed(levels: list[Tensor]) -> Tensor:
    """From the head's 1×C×H×W inputs, finest first, to each fine channel's strongest response.

    A mean would drown a small defect in the rest of the frame.
    """
    # As a pooling, which engines run on the map as it lies in memory.
    whole = [int(side) for side in levels[0].shape[2:]]
    return functional.max_pool2d(levels[0], whole).flatten()
