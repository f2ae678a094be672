"""EMN-Net: YOLOv8n with a MobileNetV3 backbone, ELA attention in the neck and an NWD loss."""

from typing import NamedTuple

from ultralytics.nn.modules import C2f, Conv

from flawline.core.params import BoxLossName, ModelParams
from flawline.models.attention import ELA
from flawline.models.detector import DenseDetect, DepthwiseDetect, Detector, LayerTable
from flawline.models.stock import sppf, upsample
from flawline.models.trunk import trunk_stages

TRUNK = "mobilenetv3_small_100.lamb_in1k"


class _Tap(NamedTuple):
    layer: int
    channels: int


class EmnNet(Detector):
    default_box_loss: BoxLossName = "nwd"

    def __init__(self, params: ModelParams, classes: int, channels: int) -> None:
        table = LayerTable()

        def add_block(inputs: int, outputs: int) -> int:
            block = table.add(C2f(inputs, outputs))
            return block if params.ela is False else table.add(ELA(outputs))

        stock = params.backbone == "yolov8n"
        tap3, tap4, tap5 = (_add_yolov8n if stock else _add_mobilenet)(table, channels)
        backbone5 = table.add(sppf(tap5.channels, 256))

        table.join(upsample(), tap4.layer)
        top_down4 = add_block(256 + tap4.channels, 128)
        table.join(upsample(), tap3.layer)
        p3 = add_block(128 + tap3.channels, 64)
        table.join(Conv(64, 64, 3, 2), top_down4)
        p4 = add_block(192, 128)
        table.join(Conv(128, 128, 3, 2), backbone5)
        p5 = add_block(384, 256)

        # The paper names no change of head, but its parameters and FLOPs need the lighter one.
        head = DenseDetect if stock else DepthwiseDetect
        table.add(head(classes, ch=(64, 128, 256)), [p3, p4, p5])
        super().__init__(table, params, channels)


def _add_mobilenet(table: LayerTable, channels: int) -> list[_Tap]:
    return [_Tap(table.add(stage), stage.out_channels) for stage in trunk_stages(TRUNK, channels)]


def _add_yolov8n(table: LayerTable, channels: int) -> list[_Tap]:
    def add_stage(width: int, repeats: int) -> _Tap:
        halve = Conv(width // 2, width, 3, 2)
        return _Tap(table.chain(halve, C2f(width, width, repeats, shortcut=True)), width)

    table.add(Conv(channels, 16, 3, 2))
    add_stage(32, 1)
    return [add_stage(64, 2), add_stage(128, 2), add_stage(256, 1)]
