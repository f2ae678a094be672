"""How far training has come, by steps or by the clock, and the learning rate that follows."""

import math
import time
from collections.abc import Callable

WARM_UP = 0.04
FINAL_RATE = 0.01
# The first steps are slow while kernels are chosen, and say nothing about the rest.
UNTIMED_STEPS = 3


class Schedule:
    """Runs the planned steps or, if they would pass the deadline, a shorter whole schedule.

    While the deadline is not in the way the clock has no say, so a seed repeats exactly.
    """

    def __init__(
        self,
        steps: int,
        deadline: float | None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.planned = steps
        self.step = 0
        self.progress = 0.0
        self.deadline = math.inf if deadline is None else deadline
        self._clock = clock
        self._timed_from = 0.0

    @property
    def done(self) -> bool:
        return self.progress >= 1

    @property
    def rate_factor(self) -> float:
        warm = min(1, (self.progress + 1 / self.planned) / WARM_UP)
        return warm * (1 - (1 - FINAL_RATE) * self.progress)

    def advance(self) -> None:
        """Count a step, and spread what is left of the schedule over the steps that still fit."""
        now, steps_left = self._clock(), float(self.planned - self.step)
        self.step += 1
        if self.step <= UNTIMED_STEPS:
            self._timed_from = now
        else:
            pace = max(now - self._timed_from, 1e-9) / (self.step - UNTIMED_STEPS)
            steps_left = min(steps_left, 1 + (self.deadline - now) / pace)
        last = steps_left <= 1 or now >= self.deadline
        self.progress = 1 if last else self.progress + (1 - self.progress) / steps_left
