"""FMV-YOLO: YOLO11n with FCA attention, a VoV-GSCSP neck, MSAF and a CIoU-NWD loss."""

from collections.abc import Callable

from torch import nn
from ultralytics.nn.modules import C2PSA, C3k2, Conv

from flawline.core.params import Attention, BoxLossName, ModelParams
from flawline.models.attention import ECA, FCA, MCA, SE
from flawline.models.detector import DepthwiseDetect, Detector, LayerTable
from flawline.models.msaf import MSAF
from flawline.models.slim_neck import VoVGSCSP
from flawline.models.stock import sppf, upsample

ATTENTION: dict[Attention, Callable[[], nn.Module]] = {
    "c2psa": lambda: C2PSA(256, 256),
    "fca": lambda: FCA(256),
    "eca": ECA,
    "mca": MCA,
    "se": lambda: SE(256),
}
NECK_CHANNELS = ((384, 128), (256, 64), (192, 128), (384, 256))
NECK_DEPTHS = (0, 0, 0, 1)


class FmvYolo(Detector):
    default_box_loss: BoxLossName = "blend"

    def __init__(self, params: ModelParams, classes: int, channels: int) -> None:
        table = LayerTable()
        table.chain(Conv(channels, 16, 3, 2), Conv(16, 32, 3, 2), C3k2(32, 64, e=0.25))
        entry3 = table.add(Conv(64, 64, 3, 2))
        backbone3 = table.add(C3k2(64, 128, e=0.25))
        entry4 = table.add(Conv(128, 128, 3, 2))
        backbone4 = table.add(C3k2(128, 128, c3k=True))
        entry5 = table.add(Conv(128, 256, 3, 2))
        table.chain(C3k2(256, 256, c3k=True), sppf(256, 256))
        backbone5 = table.add(ATTENTION[params.attention or "fca"]())

        blocks = _neck_blocks(params)
        table.join(upsample(), backbone4)
        top_down4 = table.add(blocks[0])
        table.join(upsample(), backbone3)
        p3 = table.add(blocks[1])
        table.join(Conv(64, 64, 3, 2), top_down4)
        p4 = table.add(blocks[2])
        table.join(Conv(128, 128, 3, 2), backbone5)
        p5 = table.add(blocks[3])

        if params.msaf is not False:
            p3 = table.add(MSAF(64), [p3, entry3])
            p4 = table.add(MSAF(128), [p4, entry4])
            p5 = table.add(MSAF(256), [p5, entry5])
        table.add(DepthwiseDetect(classes, ch=(64, 128, 256)), [p3, p4, p5])
        super().__init__(table, params, channels)


def _neck_blocks(params: ModelParams) -> list[nn.Module]:
    if params.neck == "c3k2":
        return [C3k2(inputs, outputs, c3k=outputs == 256) for inputs, outputs in NECK_CHANNELS]
    depths = params.neck_depths or NECK_DEPTHS
    return [VoVGSCSP(*sizes, depth) for sizes, depth in zip(NECK_CHANNELS, depths, strict=True)]
