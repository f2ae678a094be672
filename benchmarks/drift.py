"""How often the monitor alarms, with and without cause.

    python benchmarks/drift.py BUNDLE --cache DIR             the generated line
    python benchmarks/drift.py BUNDLE --cache DIR --data DATASET   a dataset's images, unchanged

A baseline and its window never share a frame. A window larger than its share of the pool is drawn
with replacement, which makes the pool's own chance differences look significant.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from drift_pools import DAY_FRAMES, LISTED, OTHERS, Pools
from evidently import Report
from evidently.legacy.calculations.stattests import get_stattest
from evidently.legacy.core import ColumnType
from evidently.presets import DataDriftPreset

from flawline.core.params import MonitorParams
from flawline.monitoring.comparison import Comparison, judge
from flawline.monitoring.picture import SIGNALS, measured, part_side, signal_values

PARAMS = MonitorParams()
DAYS = 24


def monitored(baseline, window):
    return judge("", Comparison.of(window, baseline, PARAMS), PARAMS)


def preset_share(baseline, window, is_checked):
    """Return the share of the picture's signals that Evidently's default preset flags.

    Its plots take far longer than its tests, so the whole preset runs only to check the shortcut.
    """
    part = part_side(baseline)
    before, now = (
        pd.DataFrame(signal_values(measured(frames), part), columns=list(SIGNALS))
        for frames in (baseline, window)
    )
    columns = [(before[name], now[name], ColumnType.Numerical, None) for name in SIGNALS]
    share = np.mean([get_stattest(*column)(*column).drifted for column in columns])
    if is_checked:
        with np.errstate(invalid="ignore"):
            whole = Report([DataDriftPreset()]).run(now, before).dict()["metrics"][0]["value"]
        assert np.isclose(whole["share"], share)
    return share


def unchanged(title, pairs):
    alarms, shares = [], []
    for baseline, window in pairs:
        alarms += [finding.signal for finding in monitored(baseline, window).findings[:1]]
        shares.append(preset_share(baseline, window, is_checked=not shares))
    columns, datasets = sum(share > 0 for share in shares), sum(share >= 0.5 for share in shares)
    print(
        f"{title}: {len(alarms)} of {len(shares)} alarm {dict(Counter(alarms))}; Evidently's preset"
        f" flags a column in {columns}, the dataset in {datasets}",
        flush=True,
    )


def at_random(pool, sizes, count, rng):
    for _ in range(count):
        baseline, rest = np.split(rng.permutation(pool), [sizes[0]])
        yield baseline, rng.choice(rest, sizes[1], replace=sizes[1] > len(rest))


def in_lots(lots, sizes, count, rng):
    """Whole lots, one after another; none is in both baseline and window."""
    for _ in range(count):
        order = [lots[index] for index in rng.permutation(len(lots))]
        first = np.searchsorted(np.cumsum([len(lot) for lot in order]), sizes[0]) + 1
        yield np.concatenate(order[:first]), np.concatenate(order[first:])[: sizes[1]]


def fault_pool_size(name):
    """Larger where only some frames show the fault, so that the pool's share is near the line's."""
    return 800 if name in ("defect-rate", "new-defect") else 300 if name in LISTED else 250


def faults(pools, options, rng):
    usual = pools.tablets("none", options.seed, options.pool)
    for name, cause in (LISTED | {name: fault[0] for name, fault in OTHERS.items()}).items():
        pool, cells = pools.tablets(name, options.seed, fault_pool_size(name)), []
        windows = options.windows if name in LISTED else options.windows // 5
        for frames in (2000, 200):
            results = [
                monitored(rng.choice(usual, frames, False), rng.choice(pool, 200, False))
                for _ in range(windows)
            ]
            alarms, right = sum(r.drift for r in results), sum(r.causes == [cause] for r in results)
            cells.append(f"baseline {frames}: {alarms} alarm, {right} as {cause}")
        print(f"{name}, of {windows}: {'; '.join(cells)}", flush=True)
        print(f"    {results[0].reasons()}")


def steady(pools, options, rng):
    usual = pools.tablets("none", options.seed, options.pool)
    for sizes in ((200, 200), (2000, 200), (2000, 2000), (2000, 20_000)):
        pairs = at_random(usual, sizes, options.windows, rng)
        unchanged(f"baseline and window {sizes}", pairs)


def other_days(pools, options, rng):
    days = pools.tablets("days", options.seed, DAYS * DAY_FRAMES).reshape(-1, DAY_FRAMES)
    for sizes in ((1000, 200), (1000, 1000)):
        pairs = in_lots(days, sizes, options.windows, rng)
        unchanged(f"on other days {sizes}", pairs)


def dataset(pools, options, rng):
    pool = pools.dataset(options.data)
    parts = np.array([line.source for line in pool["line"]])
    lots = [pool[parts == part] for part in np.unique(parts)]
    half = len(pool) // 2
    for sizes in ((half, 200), (half, half)):
        unchanged(f"by image {sizes}", at_random(pool, sizes, options.windows, rng))
        unchanged(f"by part {sizes}", in_lots(lots, sizes, options.windows, rng))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the pools")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=2, help="the limits were set on seed 1")
    parser.add_argument("--pool", type=int, default=4000, help="unchanged frames")
    parser.add_argument("--windows", type=int, default=60, help="for each row")
    options = parser.parse_args()
    pools = Pools(options.bundle, options.cache)
    for run in [dataset] if options.data else [steady, other_days, faults]:
        run(pools, options, np.random.default_rng(options.seed))
