"""A few numbers that sum up what the model saw in a frame, for the drift monitor."""

from torch import Tensor


def embed(levels: list[Tensor]) -> Tensor:
    """From the head's 1×C×H×W inputs, finest first, to each fine channel's strongest response.

    A mean would drown a small defect in the rest of the frame.
    """
    return levels[0].flatten(2).amax(dim=2).flatten()
