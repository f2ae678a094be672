"""What every model is: a table of layers that ends in an Ultralytics detection head."""

from collections.abc import Sequence

import torch
from torch import nn
from ultralytics.nn.modules import Concat, Detect
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from flawline.core.params import BoxLossName, ModelParams

PREVIOUS = -1
STRIDES: tuple[int, ...] = (8, 16, 32)


# Ultralytics picks the class branch from `Detect.legacy`, which each YAML it parses overwrites.
class DenseDetect(Detect):
    """The head of YOLOv8: full 3×3 convolutions in the class branch."""

    legacy = True


class DepthwiseDetect(Detect):
    """The head of YOLO11: depthwise-separable convolutions in the class branch."""

    legacy = False


class LayerTable:
    """Layers in the order they run. Each method returns the index of the last layer it added."""

    def __init__(self) -> None:
        self.layers: list[nn.Module] = []
        self.read_later: set[int] = set()

    def add(self, layer: nn.Module, source: int | list[int] = PREVIOUS) -> int:
        """Add a layer that reads one earlier output, or a list of them."""
        index = len(self.layers)
        # What Ultralytics' forward pass and profiler look for on a layer.
        size = sum(parameter.numel() for parameter in layer.parameters())
        vars(layer).update(i=index, f=source, type=type(layer).__name__, np=size)
        self.layers.append(layer)
        self.read_later |= set(source if isinstance(source, list) else [source]) - {PREVIOUS}
        return index

    def chain(self, *layers: nn.Module) -> int:
        """Add layers that each read the one before."""
        for layer in layers:
            self.add(layer)
        return len(self.layers) - 1

    def join(self, resize: nn.Module, other: int) -> int:
        """Resize the latest output, and concatenate it with the output of layer `other`."""
        self.add(resize)
        return self.add(Concat(), [PREVIOUS, other])


class Detector(DetectionModel):
    """A detector with random weights, from a table whose last layer is the head.

    It takes float images in 0..1, NCHW, with sides that are multiples of 32. In training mode it
    returns the raw maps that `DetectionLoss` takes. In eval mode it returns those second, after
    B × (4 + classes) × anchors: centre, width and height in pixels, then a score per class.
    """

    default_box_loss: BoxLossName = "ciou"
    loss_gains = (7.5, 0.5, 1.5)

    def __init__(
        self,
        table: LayerTable,
        params: ModelParams,
        channels: int,
        strides: Sequence[int] = STRIDES,
    ) -> None:
        # The parent's constructor parses a YAML, which can name only Ultralytics' own layers.
        super(DetectionModel, self).__init__()
        self.params = params
        self.channels = channels
        self.model = nn.Sequential(*table.layers)
        self.save = sorted(table.read_later)
        self.strides = list(strides)
        self.stride = self.head.stride = torch.tensor(strides, dtype=torch.float32)
        # Otherwise the head keeps its anchors, and any made in inference mode break an export.
        self.head.dynamic = True
        self.head.bias_init()
        # This sets batch norms' epsilon to 0.001, which is more than many of a timm trunk's
        # variances, and would mute the channels that its weights rely on.
        for layer in self.model:
            if not hasattr(layer, "timm_name"):
                initialize_weights(layer)

    @property
    def head(self) -> Detect:
        return self.model[-1]
