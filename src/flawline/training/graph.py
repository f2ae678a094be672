"""The graph that ships: uint8 frames in, corners and scores out."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor, nn
from ultralytics.utils.tal import make_anchors

from flawline.core.images import Frame
from flawline.models.detector import Detector
from flawline.models.embedding import embed
from flawline.runtime.engine import INPUT, OUTPUTS, Outputs
from flawline.runtime.letterbox import Letterbox

OPSET = 18
# So that powers of e fit a float. A trained model stays far below it.
LARGEST_SIDE_LOGIT = 60


def as_images(frames: Tensor) -> Tensor:
    """From uint8 B×H×W×C to what the models take. The result is channels-last in memory."""
    return frames.float().permute(0, 3, 1, 2) * (1 / 255)


class ShippedGraph(nn.Module):
    """Maps one 1×H×W×C frame to A×4 corners, A×classes scores and an embedding."""

    def __init__(self, model: Detector) -> None:
        super().__init__()
        self.model = model
        self.eval()

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Decode with channels last, as CPU engines hold them; the head's own way reorders all.

        The arithmetic is on flat arrays, since rows of four numbers leave vector units idle.
        """
        head, levels = self.model.head, self.model(as_images(frame))[1]["feats"]
        sides, logits = (
            [branch(level) for branch, level in zip(branches, levels, strict=True)]
            for branches in (head.cv2, head.cv3)
        )
        distances = _mean_bins(sides, head.reg_max) if head.reg_max > 1 else _flat(sides)
        anchors, strides = make_anchors(levels, self.model.strides)
        outwards = torch.tensor([-1, -1, 1, 1]) * strides
        corners = distances * outwards.flatten() + (anchors.repeat(1, 2) * strides).flatten()
        return corners.view(-1, 4), _flat(logits).sigmoid().view(-1, head.nc), embed(levels)

    @torch.no_grad()
    def run(self, views: list[Frame]) -> list[Outputs]:
        """Do in torch what the runtime's engine does, less the embedding.

        This decodes the head's own way, so that the parity check tests `forward` against it.
        """
        frames = torch.from_numpy(np.stack(views)).to(next(self.parameters()).device)
        raw = self.model(as_images(frames))[1]
        if self.model.head.reg_max > 1:
            raw["boxes"] = _bounded(raw["boxes"])
        predictions = self.model.head._inference(raw).cpu()
        pairs = map(_corners_and_scores, predictions)
        return [Outputs(corners.numpy(), scores.numpy()) for corners, scores in pairs]

    def to_onnx(self, letterbox: Letterbox) -> bytes:
        shape = (1, letterbox.height, letterbox.width, letterbox.channels)
        frame, file = torch.zeros(shape, dtype=torch.uint8), io.BytesIO()
        # The tracing exporter takes a tenth of the time, and the result is checked against torch.
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                self,
                (frame,),
                file,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=OUTPUTS,
                opset_version=OPSET,
                dynamo=False,
            )
        return file.getvalue()


def _flat(maps: list[Tensor]) -> Tensor:
    """Return the outputs of one anchor after another."""
    return torch.cat([own.permute(0, 2, 3, 1).flatten() for own in maps])


def _mean_bins(sides: list[Tensor], bins: int) -> Tensor:
    """Return each side's expected bin. A softmax over such short rows takes thrice as long."""
    odds = _flat([_bounded(own).exp() for own in sides]).view(-1, 4 * bins)
    side_of_bin = torch.tensor(np.eye(4, dtype=np.float32).repeat(bins, axis=0))
    steps = torch.arange(bins).repeat(4)[:, None]
    return ((odds @ (side_of_bin * steps)) / (odds @ side_of_bin)).flatten()


def _bounded(logits: Tensor) -> Tensor:
    return logits.clamp(-LARGEST_SIDE_LOGIT, LARGEST_SIDE_LOGIT)


def _corners_and_scores(rows: Tensor) -> tuple[Tensor, Tensor]:
    centres, halves = rows[:2], rows[2:4] * 0.5
    return torch.cat([centres - halves, centres + halves]).T, rows[4:].T
