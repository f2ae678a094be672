"""What monitoring costs: the signals on the station, and `flawline monitor` on a long log.

python benchmarks/drift_cost.py BUNDLE [--lines N] [--stations N]
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import cv2
import numpy as np

from flawline import Inspector
from flawline.data.tablet_drift import Production
from flawline.runtime.signals import measure

FRAMES = 300


def verdicts_and_cost(bundle):
    """Time the signals where they run, just after the model has emptied the caches."""
    cv2.setNumThreads(1)
    inspector, line = Inspector.load(bundle, threads=1), Production(0, "none")
    signals, whole, verdicts = [], [], []

    def timed(*arguments):
        started = time.thread_time()
        measured = measure(*arguments)
        signals.append(time.thread_time() - started)
        return measured

    frames = [line.shoot(index, 1 + index % 10).frame for index in range(FRAMES)]
    with patch("flawline.runtime.inspector.measure", timed):
        for frame in frames:
            started = time.process_time()
            verdicts.append(inspector.inspect(frame, "camera").to_dict())
            whole.append(time.process_time() - started)
    own, total = (1000 * np.median(seconds) for seconds in (signals, whole))
    size = np.mean([len(json.dumps(verdict["signals"])) for verdict in verdicts])
    print(f"signals: {own:.2f} of {total:.2f} CPU ms a frame ({own / total:.0%}), {size:.0f} bytes")
    return verdicts


def monitor_cost(verdicts, lines, stations):
    tails = [json.dumps({k: v for k, v in line.items() if k != "time"})[1:] for line in verdicts]
    start = datetime.now(UTC)
    with TemporaryDirectory() as folder:
        log = Path(folder, "verdicts.jsonl")
        with log.open("w") as file:
            for number, pick in enumerate(np.random.default_rng(0).integers(FRAMES, size=lines)):
                at = (start + timedelta(milliseconds=5 * number)).isoformat()
                head = f'"station": "line-{number % stations}", "sequence": {number + 1}'
                file.write(f'{{"time": "{at}", {head}, {tails[pick]}\n')
        command = [Path(sys.executable).with_name("flawline"), "monitor", log, "--out", "drift"]
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True)
        wall, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        print(
            f"{lines:,} lines, {log.stat().st_size / 1e6:.0f} MB: {wall:.1f} s,"
            f" {used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss / 1024:.0f} MB at most"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--lines", type=int, default=1_000_000)
    parser.add_argument("--stations", type=int, default=1)
    options = parser.parse_args()
    monitor_cost(verdicts_and_cost(options.bundle), options.lines, options.stations)
