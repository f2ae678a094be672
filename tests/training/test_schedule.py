import numpy as np
import pytest

from flawline.training.recipes import Recipe
from flawline.training.schedule import Schedule


def play(steps, deadline, seconds_for_step):
    now, rates = [0.0], []
    schedule = Schedule(steps, deadline, clock=lambda: now[0])
    while not schedule.done:
        rates.append(Recipe().rate_factor(schedule.progress, steps))
        now[0] += seconds_for_step(schedule.step)
        schedule.advance()
    return rates, now[0]


def test_a_deadline_that_is_not_in_the_way_changes_nothing():
    free, _ = play(200, None, lambda _: 1)
    assert len(free) == 200
    assert play(200, 300, lambda step: 20 if step == 0 else 1)[0] == free


@pytest.mark.parametrize("seed", range(10))
def test_a_budget_gets_the_whole_schedule_however_the_pace_varies(seed):
    rng = np.random.default_rng(seed)
    rates, ended = play(10_000, 600, lambda step: rng.uniform(0.5, 1.5) * (1 + (step > 300)))
    assert 595 < ended < 604
    assert max(rates) > 0.9
    assert rates[-1] < 0.05


def test_a_budget_that_is_already_spent_stops_after_one_step():
    assert len(play(100, -1, lambda _: 1)[0]) == 1
