"""All that decides a training, and how far it has come."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from pydantic import BaseModel
from safetensors.torch import load, save

from flawline.core.dataset import Split
from flawline.models.detector import Detector
from flawline.models.weight_files import Tensors
from flawline.runtime.letterbox import Letterbox
from flawline.training.recipes import Recipe

Point = dict[str, float]
POSITION = "position"


class Position(BaseModel):
    step: int = 0
    progress: float = 0
    seconds: float = 0
    curves: list[Point] = []


@dataclass(frozen=True)
class Checkpoint:
    position: Position = field(default_factory=Position)
    state: Tensors = field(default_factory=dict)

    def to_bytes(self) -> bytes:
        position = torch.tensor(list(self.position.model_dump_json().encode()), dtype=torch.uint8)
        state = {name: tensor.cpu().contiguous() for name, tensor in self.state.items()}
        return save(state | {POSITION: position})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        state = load(content)
        return cls(Position.model_validate_json(state.pop(POSITION).numpy().tobytes()), state)


@dataclass(frozen=True)
class Job:
    """What each training process is given."""

    dataset: Path
    train: Split
    letterbox: Letterbox
    model: Detector
    recipe: Recipe
    seed: int
    device: str
    processes: int = 1
    start: Checkpoint = field(default_factory=Checkpoint)

    @property
    def steps_per_epoch(self) -> int:
        return self.recipe.steps_per_epoch(len(self.train.images))
