"""Ultralytics' own detectors, and the stock parts that the papers' models keep."""

from torch import nn
from ultralytics.nn.modules import SPPF
from ultralytics.nn.tasks import parse_model
from ultralytics.utils import ROOT, YAML

from flawline.core.params import ModelParams
from flawline.models.detector import Detector, LayerTable

DEFINITIONS = {
    "yolov5n": "v5/yolov5.yaml",
    "yolov8n": "v8/yolov8.yaml",
    "yolov10n": "v10/yolov10n.yaml",
    "yolo11n": "11/yolo11.yaml",
    "yolo26n": "26/yolo26.yaml",
}


class StockYolo(Detector):
    def __init__(self, params: ModelParams, classes: int, channels: int) -> None:
        # By full path: given a bare name, Ultralytics prefers a file in the working folder.
        definition = YAML.load(ROOT / "cfg" / "models" / DEFINITIONS[params.name])
        layers, _ = parse_model(definition | {"nc": classes, "scale": "n"}, channels, verbose=False)
        table = LayerTable()
        for layer in layers:
            table.add(layer, layer.f)
        super().__init__(table, params, channels)
        # This drops the NMS-free head of YOLOv10 and YOLO26. Stations run NMS for every model, so
        # training that head would only take time, and loss weight from the one that ships.
        self.head.fuse()


def sppf(inputs: int, outputs: int) -> SPPF:
    """Return the SPPF of YOLOv8 and YOLO11. The class alone is YOLO26's, one activation short."""
    block = SPPF(inputs, outputs, 5)
    block.cv1.act = nn.SiLU()
    return block


def upsample() -> nn.Upsample:
    return nn.Upsample(scale_factor=2, mode="nearest")
