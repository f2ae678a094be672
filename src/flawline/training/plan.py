"""The batch size and the length of training, where the user left them at `auto`."""

import math

from flawline.core.dataset import Split
from flawline.core.params import TrainParams
from flawline.core.sampling import spread
from flawline.runtime.letterbox import Letterbox

LEAST_STEPS = 600
WATCHED_IMAGES, WATCHED_TILED_IMAGES = 100, 4


def choose_batch(params: TrainParams, on_gpu: bool) -> int:
    # On a CPU an image costs the same in any batch, so small ones buy more steps.
    return params.batch if params.batch != "auto" else 32 if on_gpu else 8


def choose_epochs(params: TrainParams, steps_per_epoch: int, pretrained: bool) -> int:
    if params.epochs != "auto":
        return params.epochs
    return max(40 if pretrained else 150, math.ceil(LEAST_STEPS / steps_per_epoch))


def watched_part(val: Split, letterbox: Letterbox) -> Split:
    """Return as much of `val` as the curves need. `export` uses all of it."""
    most = WATCHED_TILED_IMAGES if letterbox.tiling else WATCHED_IMAGES
    return val.only({image.id for image in spread(val.images, most)})
