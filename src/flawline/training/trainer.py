"""The training loop that every model shares."""

from collections.abc import Iterator

import torch
from torch import Tensor, distributed

from flawline.core.cores import usable_cores
from flawline.training.batches import Batches
from flawline.training.examples import Examples
from flawline.training.hardware import Hardware
from flawline.training.job import Job
from flawline.training.learner import Learner
from flawline.training.schedule import Schedule

MOST_WORKERS = 12


class Trainer:
    """One process's part in a job."""

    def __init__(self, job: Job, hardware: Hardware, deadline: float | None, rank: int = 0) -> None:
        self.job, self._hardware, self._rank = job, hardware, rank
        size_wh = job.letterbox.width, job.letterbox.height
        self.learner = Learner(job.model, size_wh, job.recipe, hardware, job.teachers)
        if job.start.state:
            self.learner.restore(job.start.state)
        steps, position = job.recipe.epochs * job.steps_per_epoch, job.start.position
        self.schedule = Schedule(steps, deadline, step=position.step, progress=position.progress)

    def steps(self) -> Iterator[Tensor]:
        """Train to the end of the schedule, yielding the parts of each step's loss."""
        job, recipe, schedule = self.job, self.job.recipe, self.schedule
        examples = Examples(job.dataset, job.train, job.letterbox, sharers=job.processes)
        # On a CPU, a process that made batches would only take a core from the model.
        spare_cores = usable_cores() // job.processes - 1 if self._hardware.is_gpu else 0
        batches = Batches(examples, recipe.batch * recipe.batches_per_update, recipe.augmentation)
        stream = batches.stream(
            job.seed,
            lambda: schedule.progress,
            schedule.step,
            workers=max(0, min(spare_cores, MOST_WORKERS)),
            share=(self._rank, job.processes),
        )
        while not schedule.done:
            rate_factor = recipe.rate_factor(schedule.progress, schedule.planned)
            losses = self.learner.step(next(stream), rate_factor, schedule.step)
            schedule.advance()
            if job.processes > 1:  # only the first process watches the clock
                progress = torch.tensor(schedule.progress, dtype=torch.float64)
                distributed.broadcast(progress, src=0)
                schedule.progress = progress.item()
            yield losses
