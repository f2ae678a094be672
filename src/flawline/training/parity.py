"""Checks that the exported graph computes what torch does."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import BaseModel

from flawline.core.errors import FlawlineError
from flawline.core.images import Frame
from flawline.runtime.engine import Engine
from flawline.runtime.letterbox import Letterbox
from flawline.training.graph import ShippedGraph, as_images

MAX_BOX_ERROR_PX = 0.1
MAX_SCORE_ERROR = 1e-3
# A barely trained model's raw outputs can be far larger, and its rounding errors grow with them.
USUAL_OUTPUT = 100


class Parity(BaseModel):
    """The largest differences over all anchors."""

    box_px: float
    score: float


def check_parity(
    graph: ShippedGraph, engine: Engine, letterbox: Letterbox, frames: Sequence[Frame]
) -> Parity:
    """Compare on each frame, and on a wide and a tall crop of it, which need padding."""
    errors, slack = [], 1.0
    for frame in frames:
        height, width = frame.shape[:2]
        for crop in (frame, frame[: height // 2 + 1], frame[:, : width // 3 + 1]):
            view = letterbox.views(letterbox.scale(crop))[0]
            pairs = zip(engine(view)[:2], graph.run([view])[0][:2], strict=True)
            errors.append([np.abs(shipped - trained).max() for shipped, trained in pairs])
            slack = max(slack, _largest_output(graph, view) / USUAL_OUTPUT)
    box_px, score = np.max(errors, axis=0).tolist()
    if not (box_px <= slack * MAX_BOX_ERROR_PX and score <= slack * MAX_SCORE_ERROR):
        raise FlawlineError(
            f"the ONNX graph differs from torch by {box_px:.3f} px and {score:.4f} in score;"
            " this is a fault in flawline, torch or ONNX Runtime, not in your data"
        )
    return Parity(box_px=box_px, score=score)


@torch.no_grad()
def _largest_output(graph: ShippedGraph, view: Frame) -> float:
    raw = graph.model(as_images(torch.tensor(view[None])))[1]
    return max(raw[name].abs().max().item() for name in ("boxes", "scores"))
