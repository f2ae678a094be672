"""A training's rounds: one model or, to distil, a second and then a student of both."""

import math
from copy import deepcopy
from dataclasses import replace

from flawline.core.params import TrainParams
from flawline.core.progress import note
from flawline.models.detector import Detector
from flawline.models.weight_files import Tensors
from flawline.training.job import Checkpoint, Job

TEACHERS = 2
STUDENT_SHARE = 0.5
"""Of a teacher's epochs, since the student starts as the first teacher."""
COST = 3
"""All rounds together take about this many times as long as the first."""


def round_of(job: Job, start: Checkpoint) -> Job:
    """Return the round that `start` lies in. The job's own model is left untrained."""
    number = len(start.earlier)
    # Past every seed that a user can set, so that no two trainings share a round.
    job = replace(job, model=deepcopy(job.model), seed=job.seed + number * 2**32, start=start)
    if number < TEACHERS:
        return job
    return replace(
        job,
        model=_with_weights(job.model, start.earlier[0]),
        teachers=[_with_weights(job.model, weights) for weights in start.earlier],
        recipe=replace(job.recipe, epochs=_student_epochs(job)),
    )


def goes_on(rounds: int, seconds: float, params: TrainParams) -> bool:
    """Say whether another round follows so many, which took `seconds`."""
    if not params.distil or rounds > TEACHERS:
        return False
    # A second model that was cut short would only teach the student worse.
    if rounds == 1 and params.minutes and COST * seconds > 60 * params.minutes:
        note(f"Not distilling, which would take at least {COST * seconds / 60:.0f} train.minutes.")
        return False
    note("Training a second model" if rounds < TEACHERS else "Training a student of both")
    return True


def planned_epochs(job: Job, distilled: bool) -> int:
    return TEACHERS * job.recipe.epochs + _student_epochs(job) if distilled else job.recipe.epochs


def _student_epochs(job: Job) -> int:
    return math.ceil(STUDENT_SHARE * job.recipe.epochs)


def _with_weights(model: Detector, weights: Tensors) -> Detector:
    model = deepcopy(model)
    model.load_state_dict(weights)
    return model
