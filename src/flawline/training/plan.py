"""Settings that follow from the data by rule, wherever the user left them at `auto`."""

import math

import numpy as np

from flawline.core.dataset import Split
from flawline.core.params import TrainParams
from flawline.runtime.letterbox import Letterbox

STRIDE = 32
SMALL_BOX_PX = 10
"""Nine boxes in ten keep at least this side (the root of their area) in the model's input."""
LEAST_SIDE, MOST_SIDE = 320, 1280
LEAST_STEPS = 600


def choose_input(train: Split, params: TrainParams) -> Letterbox:
    """Return the smallest input that keeps small defects visible, shaped like the frames."""
    sizes = np.array([(image.width, image.height) for image in train.images])
    long_sides = sizes.max(axis=1)
    side = params.imgsz
    if side == "auto":
        long_side_of = dict(zip((image.id for image in train.images), long_sides, strict=True))
        shares = [math.sqrt(note.area) / long_side_of[note.image_id] for note in train.annotations]
        needed = SMALL_BOX_PX / max(float(np.quantile(shares, 0.1)), 1e-6)
        wanted = min(max(needed, LEAST_SIDE), MOST_SIDE, float(np.median(long_sides)))
        side = max(2, round(wanted / STRIDE)) * STRIDE
    shape = np.quantile(sizes / long_sides[:, None], 0.9, axis=0)
    width, height = (
        max(2, math.ceil(side * part / STRIDE)) * STRIDE for part in shape / shape.max()
    )
    return Letterbox(width=width, height=height, channels=3 if train.info.colour else 1)


def choose_batch(params: TrainParams, on_gpu: bool) -> int:
    # On a CPU an image costs the same in any batch, so small ones buy more steps.
    return params.batch if params.batch != "auto" else 32 if on_gpu else 8


def choose_epochs(params: TrainParams, steps_per_epoch: int, pretrained: bool) -> int:
    if params.epochs != "auto":
        return params.epochs
    return max(40 if pretrained else 150, math.ceil(LEAST_STEPS / steps_per_epoch))
