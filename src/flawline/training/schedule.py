"""How far training has come, by steps or by the clock."""

import math
import time
from collections.abc import Callable

# The first steps are slow while kernels are chosen and recorded, and say nothing about the rest.
UNTIMED_STEPS = 5


class Schedule:
    """Runs the planned steps or, if they would pass the deadline, a shorter whole schedule.

    While the deadline is not in the way the clock has no say, so a seed repeats exactly.
    """

    def __init__(
        self,
        steps: int,
        deadline: float | None,
        clock: Callable[[], float] = time.monotonic,
        step: int = 0,
        progress: float = 0,
    ) -> None:
        self.planned, self.step, self.progress = steps, step, progress
        self.deadline = math.inf if deadline is None else deadline
        self._clock = clock
        self._first_timed_step = step + UNTIMED_STEPS
        self._timed_from = 0.0

    @property
    def done(self) -> bool:
        return self.progress >= 1

    def advance(self) -> None:
        """Count a step, and spread what is left of the schedule over the steps that still fit."""
        now, steps_left = self._clock(), float(self.planned - self.step)
        self.step += 1
        if self.step <= self._first_timed_step:
            self._timed_from = now
        else:
            pace = max(now - self._timed_from, 1e-9) / (self.step - self._first_timed_step)
            steps_left = min(steps_left, 1 + (self.deadline - now) / pace)
        last = steps_left <= 1 or now >= self.deadline
        self.progress = 1 if last else self.progress + (1 - self.progress) / steps_left
