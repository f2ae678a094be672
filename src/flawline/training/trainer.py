"""The training loop that every model shares."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor
from ultralytics.utils.torch_utils import ModelEMA

from flawline.core.cores import usable_cores
from flawline.core.errors import FlawlineError
from flawline.core.progress import progress
from flawline.models.detector import Detector
from flawline.models.trunk import TrunkStage
from flawline.training.batches import Batch, Batches
from flawline.training.examples import Examples
from flawline.training.graph import ShippedGraph, as_images
from flawline.training.hardware import Hardware
from flawline.training.schedule import Schedule

WEIGHT_DECAY = 0.05
PRETRAINED_RATE = 1 / 3
MAX_GRADIENT_NORM = 10
# The end of the schedule sees whole frames only, as the line will.
SPLICE_UNTIL = 0.88
CHECKPOINTS = (0.1, 0.3, 0.5, 0.7, 0.85, 1)
"""The shares of the schedule after which `val` is measured."""
VALIDATION_SHARE = 0.05
"""A checkpoint is passed over while measuring has taken more than this share of the time."""

Point = dict[str, float]


@dataclass(frozen=True)
class Recipe:
    batch: int
    learning_rate: float
    seed: int
    pretrained: bool
    copy_paste: float = 0


class Trainer:
    def __init__(self, model: Detector, recipe: Recipe, hardware: Hardware) -> None:
        self.model = model.to(hardware.device, memory_format=torch.channels_last).train()
        self.recipe, self.hardware = recipe, hardware
        if recipe.pretrained:
            _freeze_first_layers(model)
        self._average = ModelEMA(self.model, decay=0.998, tau=300)
        self._optimiser = torch.optim.AdamW(self._parameter_groups(), fused=True)
        self._scaler = torch.GradScaler(hardware.device.type, enabled=hardware.dtype == torch.half)

    def fit(
        self, train: Examples, val: Examples, schedule: Schedule, on_point: Callable[[Point], None]
    ) -> dict[str, Tensor]:
        """Train, report each point of the curves, and return the averaged weights."""
        began, validating = time.monotonic(), 0.0
        for losses in self._stretches(train, schedule):
            started = time.monotonic()
            if validating > VALIDATION_SHARE * (started - began) and not schedule.done:
                continue
            accuracy = val.accuracy(val.detections(ShippedGraph(self._average.ema).run))
            on_point(
                {
                    "step": schedule.step,
                    "epoch": round(schedule.step * self.recipe.batch / len(train), 2),
                    **losses,
                    "val_map50": accuracy.map50 or 0,
                    "val_map50_95": accuracy.map50_95 or 0,
                }
            )
            took = time.monotonic() - started
            if not validating:  # leave time for the last validation
                schedule.deadline -= 1.2 * took
            validating += took
        return self._average.ema.state_dict()

    def _stretches(self, train: Examples, schedule: Schedule) -> Iterator[Point]:
        """Train, pausing at each checkpoint with the mean losses since the last."""
        threads = usable_cores() if self.hardware.is_gpu else 1
        stream = Batches(train, self.recipe.batch, self.recipe.copy_paste).stream(
            self.recipe.seed, threads, may_splice=lambda: schedule.progress < SPLICE_UNTIL
        )
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        with progress(None, "training", total=1, bar_format=layout, miniters=0) as bar:
            for checkpoint in CHECKPOINTS:
                steps = []
                while schedule.progress < checkpoint:
                    steps.append(self._step(next(stream), schedule.rate_factor))
                    schedule.advance()
                    bar.update(min(schedule.progress, 1 - 1e-9) - bar.n)
                if steps:
                    yield _mean_losses(steps)

    def _step(self, batch: Batch, rate_factor: float) -> dict[str, Tensor]:
        batch = {key: value.to(self.hardware.device) for key, value in batch.items()}
        batch["img"] = as_images(batch["img"])
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor
        with self.hardware.autocast():
            outputs = self.model(batch["img"])
        # In bf16, boxes and anchors would be rounded to whole pixels and worse.
        outputs |= {key: outputs[key].float() for key in ("boxes", "scores")}
        outputs["feats"] = [level.detach().float() for level in outputs["feats"]]
        loss, parts = self.model.loss(batch, outputs)
        self._scaler.scale(loss.sum()).backward()
        self._scaler.unscale_(self._optimiser)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM, foreach=True)
        self._scaler.step(self._optimiser)
        self._scaler.update()
        self._optimiser.zero_grad()
        self._average.update(self.model)
        return parts

    def _parameter_groups(self) -> list[dict[str, Any]]:
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for layer in self.model.model:
            gentle = self.recipe.pretrained and isinstance(layer, TrunkStage)
            rate = self.recipe.learning_rate * (PRETRAINED_RATE if gentle else 1)
            for parameter in layer.parameters():
                decay = WEIGHT_DECAY if parameter.ndim > 1 else 0
                groups.setdefault((rate, decay), []).append(parameter)
        return [
            {"params": members, "peak_lr": rate, "weight_decay": decay}
            for (rate, decay), members in groups.items()
        ]


def _freeze_first_layers(model: Detector) -> None:
    """Keep a trunk's edge filters as they are: on the largest maps, their gradients cost most."""
    trunk = (layer for layer in model.model if isinstance(layer, TrunkStage))
    for stage in islice(trunk, 1):
        for name, parameter in stage.named_parameters():
            parameter.requires_grad_(not name.startswith(("conv_stem.", "bn1.", "blocks.0.")))


def _mean_losses(steps: list[dict[str, Tensor]]) -> Point:
    means = {name: torch.stack([step[name] for step in steps]).mean().item() for name in steps[0]}
    if not np.isfinite(list(means.values())).all():
        raise FlawlineError("training diverged; lower train.learning_rate")
    return means
