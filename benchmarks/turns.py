"""Times ways to inspect a frame in turns, so that a host's slow spells fall on all of them."""

import time
from collections.abc import Callable

import numpy as np

from flawline.core.images import Frame

FRAMES, ROUNDS = 30, 10


def quickest_ms(
    routes: dict[str, Callable[[Frame], object]], frames: list[Frame]
) -> dict[str, float]:
    """Return the median of each route's quickest round, since other work only ever adds time."""
    rounds = [{name: _median_ms(routes[name], frames) for name in routes} for _ in range(ROUNDS)]
    return {name: min(medians[name] for medians in rounds) for name in routes}


def _median_ms(route: Callable[[Frame], object], frames: list[Frame]) -> float:
    time.sleep(0.2)  # the last route's threads go on spinning for a while
    route(frames[0])
    times = []
    for frame in frames:
        started = time.perf_counter()
        route(frame)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))
