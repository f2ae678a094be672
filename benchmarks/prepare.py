"""Times `prepare` beside Ultralytics' label scan plus a perceptual hash of each image.

pip install imagehash
python benchmarks/prepare.py YOLO_FOLDER
python benchmarks/prepare.py NEW_FOLDER --generate COUNT WIDTH HEIGHT   # first writes images there

Each side runs in a process of its own, on the same cores, and is timed both whole and without its
imports. The peer neither copies the images, nor compares its hashes, nor writes a report.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from flawline.core.cores import usable_cores

_MOST_CLASSES = 100


def generate(root, count, width, height):
    import cv2
    import numpy as np

    from flawline.core.images import write_image

    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for index in range(count):
        light = cv2.resize(rng.integers(50, 200, (6, 6), np.uint8), (width, height))
        write_image(
            root / f"images/{index}.jpg", light + rng.integers(0, 30, light.shape, np.uint8)
        )
        (root / f"labels/{index}.txt").write_text(f"{index % 3} 0.5 0.5 0.3 0.2\n")


def load_flawline(source):
    import flawline.core.params_file
    import flawline.steps.prepare  # noqa: F401 (the command would import these late)
    from flawline.cli import app
    from flawline.core.program import collect_garbage_seldom

    collect_garbage_seldom()  # as the command does
    out = source.with_name("dataset")
    return lambda: app(["prepare", str(source), "--out", str(out)], standalone_mode=False)


def load_peer(source):
    import imagehash
    from PIL import Image
    from ultralytics.data import YOLODataset

    def scan_and_hash():
        names = {number: str(number) for number in range(_MOST_CLASSES)}
        scanned = YOLODataset(str(source / "images"), data={"names": names})
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(lambda file: imagehash.phash(Image.open(file)), scanned.im_files))

    return scan_and_hash


SIDES = {"flawline": load_flawline, "peer": load_peer}


def peak_megabytes():
    """Add up the peaks of this process and of its workers, which are still waiting for more."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in family)
    return sum(int(re.search(r"VmHWM:\s*(\d+)", status)[1]) for status in statuses) / 1024


def run_side(side, source):
    """Do one side's work in this process, and print what it took."""
    work = SIDES[side](source)
    started = time.perf_counter()
    work()
    figures = {"work s": time.perf_counter() - started, "peak MB": peak_megabytes()}
    print(json.dumps(figures))


def measure(side, source):
    with TemporaryDirectory() as scratch:
        # A copy, because the peer writes caches into the folder.
        copy = shutil.copytree(source, Path(scratch, "source"))
        command = [sys.executable, __file__, copy, "--side", side]
        started = time.perf_counter()
        said = subprocess.run(command, cwd=scratch, stdout=subprocess.PIPE, check=True).stdout
        return {"whole s": time.perf_counter() - started} | json.loads(said.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("source", type=Path)
    parser.add_argument("--generate", type=int, nargs=3, metavar=("COUNT", "WIDTH", "HEIGHT"))
    parser.add_argument("--side", choices=SIDES, help="run only this side, on the folder itself")
    args = parser.parse_args()
    if args.generate:
        generate(args.source, *args.generate)
    if args.side:
        run_side(args.side, args.source)
        return
    ours, theirs = (measure(side, args.source) for side in SIDES)
    print(f"{'':12}{'flawline':>10}{'peer':>10}{'ratio':>8}")
    for name in ours:
        print(f"{name:12}{ours[name]:10.1f}{theirs[name]:10.1f}{theirs[name] / ours[name]:7.2f}×")


if __name__ == "__main__":
    main()
