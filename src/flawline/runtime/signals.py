"""The few numbers about each frame that the drift monitor needs."""

from flawline.core.boxes import Floats
from flawline.core.images import Frame

Signals = dict[str, float | list[float]]


def measure(frame: Frame, scaled: Frame, peaks: Floats | None, embedding: Floats | None) -> Signals:
    """`frame` has 8 bits and `scaled` is what the model saw; `peaks` has each class's best score.

    The last two are None for a blank frame, and `embedding` also for a bundle without one.
    """
    return {"exposure": round(float(scaled.mean()), 2)}
