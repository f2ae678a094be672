"""Times every command, the Python API and the HTTP API on a small and a large input.

    python benchmarks/wide.py WORK [--images 120 12000]

The data is woven cloth, which nothing in flawline was tuned on. Each command runs in a process of
its own. "Quiet" is the longest that it printed nothing.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from contextlib import chdir
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from flawline.core.images import write_image

SIDE = 128
PARAMS = [
    "train.minutes=0.5",
    "gate.waive=[map50, escape_rate, false_reject_rate, robustness]",
    "release.to=fleet",
]
STATION = {
    "name": "loom-1",
    "release": "fleet",
    "public_keys": ["release.key.pub"],
    "source": {"type": "folder", "path": "../cloth"},
    "outputs": [{"type": "log", "path": "verdicts.jsonl"}],
}
API = """
import sys
from pathlib import Path
from flawline import Inspector
inspector = Inspector.load("outputs/bundle")
for path in Path("../cloth").glob("*.jpg"):
    inspector.inspect(path)
"""
COMMANDS = """
flawline --help
flawline sample ../tablets --images {images}
flawline models
flawline keygen release.key
flawline doctor
flawline snapshot --out outputs/source
flawline prepare --out outputs/dataset
flawline train outputs/dataset --out outputs/trained
flawline export outputs/trained --data outputs/dataset --out outputs/bundle
flawline evaluate outputs/bundle --data outputs/dataset --out outputs/evidence
flawline gate outputs/evidence --out outputs/decision
flawline register outputs/bundle --evidence outputs/evidence --decision outputs/decision
flawline promote
flawline release
flawline ship outputs/bundle --evidence outputs/evidence --out outputs/decision
flawline status
flawline trace champion
flawline inspect outputs/bundle ../cloth --json
flawline bench outputs/bundle --seconds 1
flawline station loom-1.yaml
flawline fleet
flawline monitor --out drift
flawline queue --out queue
""".strip().splitlines()


def weave(folder, images):
    """Write cloth in YOLO form. A third of it has a hole or a slub."""
    folder.mkdir(parents=True)
    (folder / "classes.txt").write_text("hole\nslub\n")
    rng, threads = np.random.default_rng(7), np.arange(SIDE)
    for number in range(images):
        warp, weft = (np.sin(threads * rng.uniform(1.1, 1.4) + rng.uniform(0, 6)) for _ in "xy")
        light = cv2.resize(rng.uniform(100, 160, (4, 4)), (SIDE, SIDE))
        pixels, label = light + 20 * np.outer(warp, weft) + rng.normal(0, 8, light.shape), ""
        if number % 3 == 0:
            kind = number % 2
            w, h = (rng.integers(30, 60), 9) if kind else rng.integers(10, 20, 2)
            x, y = rng.integers(SIDE - w), rng.integers(SIDE - h)
            pixels[y : y + h, x : x + w] += 50 if kind else -70
            label = " ".join(map(str, [kind, *np.divide([x + w / 2, y + h / 2, w, h], SIDE)]))
        write_image(folder / f"{number}.jpg", pixels.clip(0, 255).astype(np.uint8))
        (folder / f"{number}.txt").write_text(label)


def start(words):
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0)


def finish(process, marks):
    """Return the seconds, the peak megabytes and the longest silence."""
    said = b""
    while chunk := process.stdout.read(2**16):
        said = chunk
        marks.append(time.perf_counter())
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{process.args} failed: {said.decode()}")
    marks.append(time.perf_counter())
    return marks[-1] - marks[0], used.ru_maxrss / 1024, max(b - a for a, b in pairwise(marks))


def measure(words):
    marks = [time.perf_counter()]
    return finish(start(words), marks)


def measure_http():
    marks, server = (
        [time.perf_counter()],
        start(["flawline", "serve", "outputs/bundle", "--port=0"]),
    )
    address = server.stdout.readline().decode().split("//")[1].split(",")[0]
    connection = HTTPConnection(address)
    for path in Path("../cloth").glob("*.jpg"):
        connection.request("POST", "/inspect", path.read_bytes())
        json.load(connection.getresponse())
        marks.append(time.perf_counter())
    server.terminate()
    return finish(server, marks)


def timings(images):
    weave(Path("cloth"), images)
    yield (
        "init",
        measure(["flawline", "init", "mill", "--data=cloth", *(f"--set={p}" for p in PARAMS)]),
    )
    with chdir("mill"):
        Path("loom-1.yaml").write_text(json.dumps(STATION))
        for line in COMMANDS:
            words = shlex.split(line.format(images=images))
            yield words[1], measure(words)
        yield "Inspector", measure([sys.executable, "-c", API])
        yield "serve", measure_http()
        # DVC takes the outputs above as its own, so that the next run has nothing to do.
        subprocess.run(["dvc", "repro", "--quiet", "version"], check=True)
        subprocess.run(["dvc", "commit", "--quiet", "--force"], check=True)
        yield "dvc repro", measure(["dvc", "repro"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--images", type=int, nargs="+", default=[120, 12_000])
    options = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    for images in options.images:
        (options.work / str(images)).mkdir(parents=True)
        print(f"{images:,} images\n{'':12}{'s':>8}{'MB':>8}{'quiet s':>9}")
        with chdir(options.work / str(images)):
            for name, (seconds, megabytes, quiet) in timings(images):
                print(f"{name:12}{seconds:8.1f}{megabytes:8.0f}{quiet:9.1f}", flush=True)


if __name__ == "__main__":
    main()
