"""Times `prepare` beside Ultralytics' label scan plus a perceptual hash of each image.

pip install imagehash
python benchmarks/prepare.py YOLO_FOLDER
python benchmarks/prepare.py NEW_FOLDER COUNT   # first generates COUNT 64×64 images there

The peer is given its imports for free, and neither copies images nor compares its hashes.
"""

import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from PIL import Image

from flawline.core.cores import usable_cores
from flawline.core.images import write_image


def generate(root, count):
    rng = np.random.default_rng(0)
    for folder in ("images", "labels"):
        (root / folder).mkdir(parents=True)
    for index in range(count):
        light = cv2.resize(rng.integers(50, 200, (6, 6), np.uint8), (64, 64))
        write_image(root / f"images/{index}.jpg", light + rng.integers(0, 30, (64, 64), np.uint8))
        (root / f"labels/{index}.txt").write_text(f"{index % 3} 0.5 0.5 0.3 0.2\n")


def time_flawline(source, out):
    started = time.perf_counter()
    subprocess.run(["flawline", "prepare", source, "--out", out], check=True)
    return time.perf_counter() - started


def time_peer(copy):
    import imagehash
    from ultralytics.data import YOLODataset

    started = time.perf_counter()
    scanned = YOLODataset(str(copy / "images"), data={"names": dict(enumerate("abc"))})
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(lambda file: imagehash.phash(Image.open(file)), scanned.im_files))
    return time.perf_counter() - started


def main(source, count=0):
    if count:
        generate(Path(source), int(count))
    with TemporaryDirectory() as scratch:
        ours = time_flawline(source, Path(scratch, "dataset"))
        peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        # A copy, because the scan writes caches into the folder.
        theirs = time_peer(shutil.copytree(source, Path(scratch, "copy")))
    print(f"flawline {ours:.1f} s, {peak_mb:.0f} MB; peer {theirs:.1f} s; {theirs / ours:.2f}×")


if __name__ == "__main__":
    main(*sys.argv[1:])
