"""The folder that `train` writes and `export` reads. It holds no pickle."""

from pathlib import Path
from typing import Literal, Self

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from flawline.core.dataset import DatasetInfo
from flawline.core.errors import FlawlineError
from flawline.core.params import ModelParams
from flawline.core.records import Record
from flawline.models.catalog import build_model
from flawline.models.detector import Detector
from flawline.runtime.bundle import Lineage
from flawline.runtime.letterbox import Letterbox

DESCRIPTION = "trained.json"
WEIGHTS = "weights.safetensors"
CURVES = "curves.csv"


class Trained(Record):
    format: Literal[1] = 1
    model: ModelParams
    started_from: str | None
    classes: list[str]
    data: DatasetInfo
    input: Letterbox
    epochs: float
    planned_epochs: int
    minutes: float
    lineage: Lineage
    seen: list[str]
    """The hashes of the train and val images."""

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        return cls.read(folder / DESCRIPTION, made_by="train")

    def save(self, folder: Path, weights: dict[str, Tensor]) -> None:
        save_file({name: t.cpu().contiguous() for name, t in weights.items()}, folder / WEIGHTS)
        self.write(folder / DESCRIPTION)

    def load_model(self, folder: Path) -> Detector:
        model = build_model(self.model, len(self.classes), self.input.channels)
        try:
            model.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise FlawlineError(
                f"{folder / WEIGHTS} is missing, damaged or not for {self.model.name}; train again"
            ) from error
        return model.eval()
