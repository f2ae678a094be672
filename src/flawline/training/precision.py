"""Whether a model ships as INT8: it must be faster, and lose next to nothing."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from statistics import fmean, stdev

import numpy as np

from flawline.core.images import Frame
from flawline.evaluation.degradations import shifted
from flawline.runtime.bundle import Precision
from flawline.runtime.engine import Engine, Outputs
from flawline.training.candidates import Candidate
from flawline.training.examples import Examples

# A smaller gain is within the noise of the timing.
LEAST_SPEED_UP = 1.05
NUDGES_XY = [divmod(number, 4) for number in range(1, 16)]
ENOUGH_VIEWS = 3000
LEAST_LOOKS, CLEAR_ERRORS = 3, 2.5


def choose_precision(
    speed_up: float, losses: Iterable[float], most_loss: float
) -> tuple[Precision, str]:
    """Return the precision to ship, and why. Only as many `losses` are drawn as it takes."""
    reason = f"INT8 runs at {speed_up:.2f}× the speed"
    if speed_up < LEAST_SPEED_UP:
        return "fp32", reason
    loss = fmean(looks := _until_clear(losses, most_loss))
    reason += f" and moves val mAP50 by {-100 * loss:+.1f} points"
    if len(looks) > 1:
        reason += f", as the mean of {len(looks)} looks"
    return "int8" if loss <= most_loss else "fp32", reason


def int8_losses(fp32: Candidate, int8: Candidate, val: Examples) -> Iterator[float]:
    """Yield the mAP50 that INT8 loses on `val`, and then on `val` moved by a few pixels.

    On 200 images, rounding moves mAP50 by a point either way by chance. A nudge draws that
    chance anew, and leaves a real loss as it is.
    """
    yield fp32.map50 - int8.map50
    views = sum(len(val.letterbox.windows(frame)) for frame in val.frames())
    for nudge_xy in NUDGES_XY[: ENOUGH_VIEWS // views]:
        yield _map50(fp32.engine, nudge_xy, val) - _map50(int8.engine, nudge_xy, val)


def run_nudged(engine: Engine, nudge_xy: tuple[int, int], view: Frame) -> Outputs:
    """Show the engine a view moved right and down, and move its boxes back."""
    outputs = engine(shifted(view, nudge_xy))
    return outputs._replace(xyxy=outputs.xyxy - np.array(nudge_xy * 2, np.float32))


def _map50(engine: Engine, nudge_xy: tuple[int, int], val: Examples) -> float:
    detections = val.detections(partial(map, partial(run_nudged, engine, nudge_xy)))
    return val.accuracy(detections).map50 or 0


def _until_clear(losses: Iterable[float], limit: float) -> list[float]:
    seen = []
    for loss in losses:
        seen.append(loss)
        if len(seen) >= LEAST_LOOKS:
            error = stdev(seen) / math.sqrt(len(seen))
            if abs(fmean(seen) - limit) >= CLEAR_ERRORS * error:
                break
    return seen
