"""A model with its loss, optimiser and moving average: all that one step changes."""

import copy
import math
from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from flawline.models.assignment import Truth
from flawline.models.detector import Detector
from flawline.models.loss import DetectionLoss
from flawline.models.trunk import TrunkStage
from flawline.models.weight_files import Tensors
from flawline.training.batches import Batch
from flawline.training.depthwise import quicken_depthwise
from flawline.training.distillation import Teachers, distillation_loss
from flawline.training.graph import as_images
from flawline.training.hardware import Hardware
from flawline.training.optimisers import make_optimisers
from flawline.training.recipes import Recipe
from flawline.training.replay import Replay

MAX_GRADIENT_NORM = 10


class Learner:
    def __init__(
        self,
        model: Detector,
        size_wh: tuple[int, int],
        recipe: Recipe,
        hardware: Hardware,
        teachers: Sequence[Detector] = (),
    ) -> None:
        self._recipe, self._hardware, device = recipe, hardware, hardware.device
        model = model.to(device, memory_format=torch.channels_last).train()
        if recipe.pretrained:
            _freeze_first_layers(model)
        self.average = copy.deepcopy(model).eval().requires_grad_(False)
        if not hardware.is_gpu:
            quicken_depthwise(model)
        self._averaged = _floats(self.average), _floats(model)
        self._loss = DetectionLoss(model, size_wh).to(device)
        self._teachers = Teachers(teachers, device) if teachers else None
        self._modules = nn.ModuleDict({"model": model, "average": self.average, "loss": self._loss})
        self._learned = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._optimisers = make_optimisers(model, recipe, hardware)
        self._scaler = torch.GradScaler(device.type, enabled=hardware.dtype == torch.half)
        self._processes = distributed.get_world_size() if distributed.is_initialized() else 1
        self._forward = DistributedDataParallel(model) if self._processes > 1 else model
        replays = hardware.is_gpu and self._processes == 1 and not self._scaler.is_enabled()
        self._run = Replay(self._update, device) if replays else self._update

    def step(self, batch: Batch, rate_factor: float, number: int) -> Tensor:
        """Learn from a batch, as step `number` from 0, and return the parts of its loss."""
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"].fill_(group["peak_lr"] * rate_factor)
        losses = self._run(batch) if number else self._first_step(batch)
        ramp = 1 - math.exp(-(number + 1) / self._recipe.average_ramp_steps)
        torch._foreach_lerp_(*self._averaged, 1 - self._recipe.average_decay * ramp)
        return losses

    def state(self) -> Tensors:
        return self._modules.state_dict() | {
            f"{type(optimiser).__name__}.{index}.{name}": value
            for optimiser in self._optimisers
            for index, own in optimiser.state_dict()["state"].items()
            for name, value in own.items()
        }

    def restore(self, state: Tensors) -> None:
        self._modules.load_state_dict({name: state[name] for name in self._modules.state_dict()})
        for optimiser in self._optimisers:
            _restore_moments(optimiser, state)

    def _first_step(self, batch: Batch) -> Tensor:
        """Start the batch norms' statistics from this batch.

        A line's frames vary far less than the statistics that a model comes with, and a short
        training would end before those had faded.
        """
        norms = [layer for layer in self._forward.modules() if isinstance(layer, nn.BatchNorm2d)]
        usual = [norm.momentum for norm in norms]
        for norm in norms:
            norm.momentum = 1
        losses = self._run(batch)
        for norm, momentum in zip(norms, usual, strict=True):
            norm.momentum = momentum
        return losses

    def _update(self, batch: Batch) -> Tensor:
        self._forward.zero_grad()
        chunks = self._recipe.batches_per_update
        parts = (tensor.chunk(chunks) for tensor in batch.to(self._hardware.device))
        losses = []
        for frames, xyxy, classes in zip(*parts, strict=True):
            with self._hardware.autocast():
                images = as_images(frames)
                outputs = self._forward(images)
                guess = self._teachers.guess(images) if self._teachers else None
            loss = self._loss(outputs, Truth(xyxy, classes))
            if guess:
                loss = loss + distillation_loss(outputs, *guess)
            # Summed over the images of all processes, whose gradients torch averages.
            self._scaler.scale(loss.sum() * len(frames) * self._processes).backward()
            losses.append(loss.detach())
        for optimiser in self._optimisers:
            self._scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(self._learned, MAX_GRADIENT_NORM, foreach=True)
        for optimiser in self._optimisers:
            self._scaler.step(optimiser)
        self._scaler.update()
        return torch.stack(losses).mean(dim=0)


def _restore_moments(optimiser: torch.optim.Optimizer, state: Tensors) -> None:
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    moments: dict[int, Tensors] = {}
    for key, value in state.items():
        if key.startswith(f"{type(optimiser).__name__}."):
            _, index, name = key.split(".")
            # Fused optimisers take for granted that a moment lies in memory as its weights do.
            like = parameters[int(index)] if value.ndim else value
            moments.setdefault(int(index), {})[name] = torch.empty_like(like).copy_(value)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})


def _floats(model: Detector) -> list[Tensor]:
    return [tensor for tensor in model.state_dict().values() if tensor.is_floating_point()]


def _freeze_first_layers(model: Detector) -> None:
    """Keep a trunk's edge filters as they are: on the largest maps, their gradients cost most."""
    trunk = (layer for layer in model.model if isinstance(layer, TrunkStage))
    for stage in islice(trunk, 1):
        for name, parameter in stage.named_parameters():
            parameter.requires_grad_(not name.startswith(("conv_stem.", "bn1.", "blocks.0.")))
