"""Feeds `flawline station` frames at a line's pace, and checks every verdict.

    python benchmarks/station.py outputs/bundle data/sample --fps 278 --seconds 600

The station follows a signed release, writes its log, keeps frames and uploads, while a Modbus
client reads the last 64 verdicts every 50 ms. A frame's delay runs from when it was due, so a stall
is not hidden. It exits 1 if a frame has no verdict, is out of order, or was not judged.
"""

import argparse
import json
import socket
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from pymodbus.client import ModbusTcpClient
from pymodbus.exceptions import ModbusException

from flawline.fleet.keys import read_private_key
from flawline.fleet.publish import Publisher
from flawline.fleet.storage import Folder
from flawline.fleet.uploads import find_logs
from flawline.runtime.bundle import Bundle
from flawline.steps.keygen import keygen

POLL_S, SAMPLES = 0.05, 10


def release(folder: Path, bundle: Path, version: int) -> None:
    publisher = Publisher(Folder(folder / "fleet"), read_private_key(folder / "key"), "flawline")
    publisher.publish(Bundle.open(bundle), version, None)


def write_config(folder: Path, args: argparse.Namespace, port: int) -> None:
    source = {"type": "replay", "path": str(args.frames.resolve())}
    config = {
        "name": "benchmark",
        "release": "fleet",
        "public_keys": ["key.pub"],
        "engine": args.engine,
        "source": source | {"fps": args.fps, "seconds": args.seconds},
        "outputs": [{"type": "log", "path": "log/v.jsonl"}, {"type": "modbus", "port": port}],
    }
    (folder / "station.yaml").write_text(json.dumps(config))


def run(folder: Path, args: argparse.Namespace, port: int) -> np.ndarray:
    """Return rows of frames so far, CPU seconds and resident bytes."""
    command = [Path(sys.executable).with_name("flawline"), "station", "station.yaml"]
    station = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    plc, rows, swap_to = ModbusTcpClient("127.0.0.1", port=port, retries=0), [], args.swap_to
    while station.poll() is None and not (folder / "log/v.jsonl").exists():
        time.sleep(1)
    step = args.fps * args.seconds / (SAMPLES + 1)
    while station.poll() is None:
        time.sleep(POLL_S)
        with suppress(ModbusException, OSError, psutil.Error):
            high, low = plc.read_holding_registers(0, count=80).registers[6:8]
            if len(rows) < SAMPLES and (frames := high << 16 | low) >= step * (len(rows) + 1):
                rows.append((frames, sum(station.cpu_times()[:2]), station.memory_info().rss))
        if swap_to and len(rows) >= SAMPLES // 2:
            release(folder, swap_to, 2)
            swap_to = None
    if station.returncode:
        sys.exit(station.returncode)
    return np.array(rows)


def report(folder: Path, args: argparse.Namespace, rows: np.ndarray) -> bool:
    numbers, delays, bundles, unjudged = [], [], [], 0
    for log in find_logs(folder / "log"):
        for line in map(json.loads, log.lines()):
            numbers.append((line["sequence"], int(line["part_id"])))
            delays.append(line["delay_ms"])
            bundles.append(line["bundle"])
            unjudged += line["reason"].startswith("cannot be judged")
    offered = round(args.fps * args.seconds)
    whole = numbers == [(number + 1, number) for number in range(offered)]
    uploaded = sum(1 for log in find_logs(folder / "fleet") for _ in log.lines())
    frames, cpu_s, _ = rows[-1] - rows[0]
    p50, p99, most = np.percentile(delays, [50, 99, 100])
    print(
        f"{offered:,} frames, {len(numbers):,} verdicts, {uploaded:,} uploaded; in order: {whole}"
    )
    print(
        f"{(len(numbers) - unjudged) / args.seconds:.1f} judged a second, {unjudged:,} not judged"
    )
    print(f"delay: p50 {p50:.1f} ms, p99 {p99:.1f} ms, most {most:.1f} ms")
    print(f"{1000 * cpu_s / frames:.2f} ms of CPU a frame")
    print("resident MB, at even steps:", *np.round(rows[:, 2] / 1e6).astype(int))
    print("model swaps:", sum(before != after for before, after in pairwise(bundles)))
    return whole and not unjudged


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--fps", type=float, default=278)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--engine", default="auto")
    parser.add_argument("--swap-to", type=Path, help="a bundle to release half-way")
    args = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        keygen(folder / "key")
        release(folder, args.bundle, 1)
        write_config(folder, args, port)
        sys.exit(not report(folder, args, run(folder, args, port)))


if __name__ == "__main__":
    main()
