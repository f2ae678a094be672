"""From a model's name to the model."""

from flawline.core.params import ModelParams
from flawline.models.detector import Detector
from flawline.models.emn_net import EmnNet
from flawline.models.flawnet import FlawNet
from flawline.models.fmv_yolo import FmvYolo
from flawline.models.stock import StockYolo


def build_model(params: ModelParams, classes: int, channels: int = 3) -> Detector:
    """Return the model with random weights, in training mode. `channels` is 3 (RGB) or 1."""
    match params.name:
        case "flawnet":
            return FlawNet(params, classes, channels)
        case "fmv-yolo":
            return FmvYolo(params, classes, channels)
        case "emn-net":
            return EmnNet(params, classes, channels)
        case _:
            return StockYolo(params, classes, channels)
