"""Checks that the exported graph computes what torch does."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from flawline.core.errors import FlawlineError
from flawline.core.images import Frame
from flawline.runtime.engine import Engine
from flawline.runtime.letterbox import Letterbox
from flawline.training.graph import ShippedGraph

MAX_BOX_ERROR_PX = 0.1
# A barely trained model's boxes can be many frames wide, and rounding errors grow with them.
MAX_BOX_ERROR_SHARE = 1e-3
MAX_SCORE_ERROR = 1e-3


class Parity(BaseModel):
    """The largest differences over all anchors."""

    box_px: float
    score: float


def check_parity(
    graph: ShippedGraph, engine: Engine, letterbox: Letterbox, frames: Sequence[Frame]
) -> Parity:
    """Compare on each frame, and on a wide and a tall crop of it, which need padding."""
    errors, close = [], True
    for frame in frames:
        height, width = frame.shape[:2]
        for crop in (frame, frame[: height // 2 + 1], frame[:, : width // 3 + 1]):
            view = letterbox.views(letterbox.scale(crop))[0]
            shipped, (trained,) = engine(view), graph.run([view])
            off_px = np.abs(shipped.xyxy - trained.xyxy).max(axis=1)
            reach = np.abs(trained.xyxy).max(axis=1)
            close &= bool((off_px <= MAX_BOX_ERROR_PX + MAX_BOX_ERROR_SHARE * reach).all())
            errors.append([off_px.max(), np.abs(shipped.scores - trained.scores).max()])
    box_px, score = np.max(errors, axis=0).tolist()
    if not (close and score <= MAX_SCORE_ERROR):
        raise FlawlineError(
            f"the ONNX graph differs from torch by {box_px:.3f} px and {score:.4f} in score;"
            " this is a fault in flawline, torch or ONNX Runtime, not in your data"
        )
    return Parity(box_px=box_px, score=score)
