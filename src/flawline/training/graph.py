"""The graph that ships: uint8 frames in, corners and scores out."""

import io
import warnings

import torch
from torch import Tensor, nn

from flawline.core.images import Frame
from flawline.models.detector import Detector
from flawline.models.embedding import embed
from flawline.runtime.engine import INPUT, OUTPUTS, Outputs
from flawline.runtime.letterbox import Letterbox

OPSET = 18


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
        predictions, raw = self.model(as_images(frame))
        rows = predictions.flatten(0, 1)
        centres, halves = rows[:2], rows[2:4] * 0.5
        return torch.cat([centres - halves, centres + halves]).T, rows[4:].T, embed(raw["feats"])

    @torch.no_grad()
    def run(self, view: Frame) -> Outputs:
        """Do in torch what the runtime's engine does."""
        outputs = self(torch.tensor(view[None], device=next(self.parameters()).device))
        return Outputs(*(output.cpu().numpy() for output in outputs))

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
