"""How frames are fitted to the model, chosen by rule from the sizes of frames and defects."""

import math

import numpy as np

from flawline.core.dataset import Split
from flawline.core.params import TrainParams
from flawline.runtime.letterbox import Letterbox, Tiling, tiles_along

STRIDE = 32
# Nine boxes in ten keep at least this size (the root of their area) and thickness in the input.
SMALL_BOX_PX, THIN_BOX_PX = 10, 2
LEAST_SIDE, MOST_SIDE = 320, 640
MOST_ENLARGEMENT = 1.3
TILE_SIDE, TILE_OVERLAP = 320, 32
# A head can only predict a box that contains its anchor, and anchors are this far apart.
ANCHOR_SPACING = 8
THIN_SHARE = 0.02


def choose_input(train: Split, params: TrainParams) -> Letterbox:
    """Return the smallest input that keeps small defects visible, shaped like the frames."""
    sizes = np.array([(image.width, image.height) for image in train.images])
    long_side_of = {image.id: max(image.width, image.height) for image in train.images}
    # Each box's width and height, as shares of its frame's long side.
    shares = np.array([np.divide(n.bbox[2:], long_side_of[n.image_id]) for n in train.annotations])
    native = float(np.median(sizes.max(axis=1)))
    needed = max(
        SMALL_BOX_PX / np.quantile(np.sqrt(shares.prod(axis=1)), 0.1),
        THIN_BOX_PX / np.quantile(shares.min(axis=1), 0.1),
    )
    side = min(max(float(needed), LEAST_SIDE), native)
    auto = params.imgsz == "auto"
    tiling = None
    if params.tiles is True or (params.tiles == "auto" and auto and side > MOST_SIDE):
        tiling = Tiling(zoom=round(side / native, 3), overlap=TILE_OVERLAP)
        most = TILE_SIDE if params.imgsz == "auto" else params.imgsz
        width, height = (_tile_side(n, most) for n in np.median(sizes, axis=0) * tiling.zoom)
    else:
        side = _auto_side(side) if params.imgsz == "auto" else params.imgsz
        shape = np.quantile(sizes / sizes.max(axis=1, keepdims=True), 0.9, axis=0)
        width, height = (_whole_strides(side * part) for part in shape / shape.max())
    thin = np.quantile(shares.min(axis=1), THIN_SHARE) * side < ANCHOR_SPACING
    return Letterbox(
        width=width,
        height=height,
        channels=3 if train.info.colour else 1,
        tiling=tiling,
        box_margin=ANCHOR_SPACING if thin else 0,
        shrinking="halving",
        converts_early=True,
    )


def _auto_side(side: float) -> int:
    """Round to whole strides. Small frames grow, as a finer grid of anchors finds more in them."""
    enlarged = min(math.floor(side * MOST_ENLARGEMENT / STRIDE) * STRIDE, LEAST_SIDE)
    return max(enlarged, round(min(side, MOST_SIDE) / STRIDE) * STRIDE)


def _tile_side(length: float, most: int) -> int:
    """Return the shortest side with which as few tiles cover the length."""
    count = tiles_along(length, most, TILE_OVERLAP)
    return _whole_strides((length + (count - 1) * TILE_OVERLAP) / count)


def _whole_strides(length: float) -> int:
    return max(2, math.ceil(length / STRIDE)) * STRIDE
