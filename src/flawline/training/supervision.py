"""What the first process does between steps: show progress, draw the curves, save checkpoints."""

import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from flawline.core.errors import FlawlineError
from flawline.core.progress import progress
from flawline.models.loss import PARTS
from flawline.training.examples import Examples
from flawline.training.graph import ShippedGraph
from flawline.training.job import Checkpoint, Point, Position
from flawline.training.trainer import Trainer

MARKS = (0.1, 0.3, 0.5, 0.7, 0.85, 1)
"""The shares of the schedule after which `val` is measured."""
VALIDATION_SHARE = 0.05
"""A mark is passed over while measuring has taken more than this share of the time."""


@dataclass
class Supervisor:
    trainer: Trainer
    val: Examples
    started: float
    """When the job would have started, by `time.monotonic`, had it never been stopped."""
    checkpoint_seconds: float
    on_point: Callable[[Point], None]
    on_checkpoint: Callable[[Checkpoint], None]

    def train(self) -> Position:
        schedule, start = self.trainer.schedule, self.trainer.job.start
        curves = list(start.position.curves)
        saved, validating = time.monotonic(), 0.0
        losses: list[Tensor] = []
        layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        reached = schedule.progress
        with progress(
            None, "training", total=1, initial=reached, bar_format=layout, miniters=0
        ) as bar:
            for loss in self.trainer.steps():
                losses.append(loss)
                bar.update(min(schedule.progress, 1 - 1e-9) - bar.n)
                now = time.monotonic()
                at_a_mark = any(reached < mark <= schedule.progress for mark in MARKS)
                reached = schedule.progress
                affordable = validating <= VALIDATION_SHARE * (now - self.started)
                if schedule.done or (at_a_mark and affordable):
                    curves.append(self._point(losses))
                    self.on_point(curves[-1])
                    losses, took = [], time.monotonic() - now
                    if not validating:  # leave time for the last validation
                        schedule.deadline -= 1.2 * took
                    validating += took
                if now - saved > self.checkpoint_seconds and not schedule.done:
                    _refuse_divergence(loss)
                    state = self.trainer.learner.state()
                    self.on_checkpoint(Checkpoint(self._position(curves), state, start.earlier))
                    saved = time.monotonic()
        return self._position(curves)

    def _position(self, curves: list[Point]) -> Position:
        schedule, seconds = self.trainer.schedule, time.monotonic() - self.started
        return Position(
            step=schedule.step,
            progress=schedule.progress,
            earlier_steps=self.trainer.job.start.position.earlier_steps,
            seconds=seconds,
            curves=curves,
        )

    def _point(self, losses: list[Tensor]) -> Point:
        means = torch.stack(losses).mean(dim=0)
        _refuse_divergence(means)
        graph, step = ShippedGraph(self.trainer.learner.average), self._position([]).all_steps
        accuracy = self.val.accuracy(self.val.detections(graph.run))
        return {
            "step": step,
            "epoch": round(step / self.trainer.job.steps_per_epoch, 2),
            **dict(zip(PARTS, means.tolist(), strict=True)),
            "val_map50": accuracy.map50 or 0,
            "val_map50_95": accuracy.map50_95 or 0,
        }


def _refuse_divergence(losses: Tensor) -> None:
    if not losses.isfinite().all():
        raise FlawlineError("training diverged; lower train.learning_rate")
