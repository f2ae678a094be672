"""All that decides a training, and how far it has come."""

from collections.abc import Sequence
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
POSITION, EARLIER = "position", "earlier"


class Position(BaseModel):
    """`step` and `progress` count within a round; the rest, from the start of the first."""

    step: int = 0
    progress: float = 0
    earlier_steps: int = 0
    seconds: float = 0
    curves: list[Point] = []

    @property
    def all_steps(self) -> int:
        return self.earlier_steps + self.step

    def next_round(self) -> Position:
        return Position(earlier_steps=self.all_steps, seconds=self.seconds, curves=self.curves)


@dataclass(frozen=True)
class Checkpoint:
    position: Position = field(default_factory=Position)
    state: Tensors = field(default_factory=dict)
    earlier: Sequence[Tensors] = ()
    """The weights that each earlier round ended with."""

    def to_bytes(self) -> bytes:
        position = torch.tensor(list(self.position.model_dump_json().encode()), dtype=torch.uint8)
        tensors = self.state | {
            f"{EARLIER}.{number}.{name}": tensor
            for number, weights in enumerate(self.earlier)
            for name, tensor in weights.items()
        }
        return save({k: t.cpu().contiguous() for k, t in tensors.items()} | {POSITION: position})

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        state = load(content)
        position = Position.model_validate_json(state.pop(POSITION).numpy().tobytes())
        earlier: dict[str, Tensors] = {}
        for key in sorted(key for key in state if key.startswith(f"{EARLIER}.")):
            _, number, name = key.split(".", 2)
            earlier.setdefault(number, {})[name] = state.pop(key)
        return cls(position, state, list(earlier.values()))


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
    teachers: Sequence[Detector] = ()

    @property
    def steps_per_epoch(self) -> int:
        return self.recipe.steps_per_epoch(len(self.train.images))
