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
from evidently.presets import DataDriftPreset

from flawline.core.params import MonitorParams
from flawline.monitoring.comparison import Comparison, judge
from flawline.monitoring.picture import SIGNALS, measured, part_side, signal_values

PARAMS = MonitorParams()


def monitored(baseline, window):
    return judge("", Comparison.of(window, baseline, PARAMS), PARAMS)


def preset(baseline, window):
    """Return whether Evidently's default preset flags any column, and the whole dataset."""
    part = part_side(baseline)
    before, now = (
        pd.DataFrame(signal_values(measured(frames), part), columns=list(SIGNALS))
        for frames in (baseline, window)
    )
    share = Report([DataDriftPreset()]).run(now, before).dict()["metrics"][0]["value"]["share"]
    return share > 0, share >= 0.5


def unchanged(title, pairs, with_preset):
    alarms, flagged, windows = [], [], 0
    for baseline, window in pairs:
        windows += 1
        if findings := monitored(baseline, window).findings:
            alarms.append(findings[0].signal)
        if len(flagged) < with_preset:
            flagged.append(preset(baseline, window))
    row = f"{title}: {len(alarms)} of {windows} alarm {dict(Counter(alarms)) or ''}"
    if flagged:
        column, dataset = np.sum(flagged, axis=0)
        row += f"; Evidently, of {len(flagged)}: a column in {column}, the dataset in {dataset}"
    print(row, flush=True)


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


def faults(pools, options, usual, rng):
    for name, cause in (LISTED | {name: fault[0] for name, fault in OTHERS.items()}).items():
        size = options.pool // (10 if name in LISTED else 25)
        pool, cells = pools.tablets(name, options.seed, max(size, 300)), []
        for frames in (200, 1000, 2000):
            results = [
                monitored(rng.choice(usual, frames, False), rng.choice(pool, 200, False))
                for _ in range(options.windows)
            ]
            alarms, right = sum(r.drift for r in results), sum(r.causes == [cause] for r in results)
            cells.append(f"baseline {frames}: {alarms} alarm, {right} as {cause}")
        print(f"{name}, of {options.windows}: {'; '.join(cells)}", flush=True)
        print(f"    {results[0].reasons()}")


def tablets(pools, options, rng):
    usual = pools.tablets("none", options.seed, options.pool)
    for sizes in ((200, 200), (2000, 200), (2000, 2000), (2000, 20_000)):
        pairs = at_random(usual, sizes, options.windows, rng)
        unchanged(f"baseline and window {sizes}", pairs, options.preset)
    days = pools.tablets("days", options.seed, 30 * DAY_FRAMES).reshape(-1, DAY_FRAMES)
    for sizes in ((1000, 200), (2000, 200), (1000, 1000)):
        pairs = in_lots(days, sizes, options.windows, rng)
        unchanged(f"on other days {sizes}", pairs, options.preset)
    faults(pools, options, usual, rng)


def dataset(pools, options, rng):
    pool = pools.dataset(options.data)
    parts = np.array([line.source for line in pool["line"]])
    lots = [pool[parts == part] for part in np.unique(parts)]
    half = len(pool) // 2
    for sizes in ((half, 200), (half, half)):
        unchanged(f"by image {sizes}", at_random(pool, sizes, options.windows, rng), options.preset)
        unchanged(f"by part {sizes}", in_lots(lots, sizes, options.windows, rng), options.preset)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for the pools")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=2, help="the limits were set on seed 1")
    parser.add_argument("--pool", type=int, default=8000, help="unchanged frames")
    parser.add_argument("--windows", type=int, default=100, help="for each row")
    parser.add_argument("--preset", type=int, default=20, help="of which Evidently sees so many")
    options = parser.parse_args()
    run = dataset if options.data else tablets
    run(Pools(options.bundle, options.cache), options, np.random.default_rng(options.seed))
