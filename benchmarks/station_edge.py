"""Installs the edge wheel in a clean venv, and sets its size and start beside Ultralytics'.

    python benchmarks/station_edge.py outputs/bundle part.jpg

A size counts the files of a package and of all that it requires. Ultralytics is the one in this
environment, and predicts with an untrained YOLO11n at 320 px, so that nothing is downloaded. A time
runs from the start of a process to its first verdict, and is the median of the runs.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
import venv
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import flawline  # noqa: F401  (it keeps Ultralytics off the network)

ROOT = Path(__file__).parents[1]
PREDICT = """
from ultralytics import YOLO
print(YOLO("yolo11n.yaml").predict("frames", imgsz=320, device="cpu")[0].boxes.shape, flush=True)
"""
GPU_ONLY = ("nvidia-", "cuda-", "triton")


def sizes_mb(package: str, path: list[str]) -> dict[str, float]:
    installed = {canonicalize_name(d.name): d for d in metadata.distributions(path=path)}
    sizes, wanted = {}, [Requirement(package)]
    while wanted:
        asked = wanted.pop()
        if (name := canonicalize_name(asked.name)) not in sizes:
            files = [Path(file.locate()) for file in installed[name].files]
            sizes[name] = sum(file.stat().st_size for file in files if file.is_file()) / 1e6
            wanted += [
                needed
                for needed in map(Requirement, installed[name].requires or [])
                if not needed.marker
                or any(needed.marker.evaluate({"extra": extra}) for extra in {"", *asked.extras})
            ]
    return sizes


def first_line(command: list[str | Path], folder: Path) -> tuple[float, float]:
    """Return the seconds until a command prints, and the CPU seconds of its whole run."""
    started, before = time.perf_counter(), os.times()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        seconds = time.perf_counter() - started
        process.stdout.read()
    if process.returncode:
        sys.exit(f"{command} failed")
    return seconds, sum(os.times()[2:4]) - sum(before[2:4])


def show(name: str, sizes: dict[str, float], command: list[str | Path], folder: Path, runs: int):
    times = [first_line(command, folder) for _ in range(runs)]
    seconds, cpu_s = map(statistics.median, zip(*times, strict=True))
    on_cpu = sum(size for package, size in sizes.items() if not package.startswith(GPU_ONLY))
    print(
        f"{name}: {len(sizes)} packages, {sum(sizes.values()):,.0f} MB ({on_cpu:,.0f} MB without"
        f" NVIDIA's); first verdict after {seconds:.2f} s; {cpu_s:.2f} s of CPU"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("image", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        venv.create(folder / "venv", with_pip=True)
        pip = [folder / "venv/bin/pip", "--quiet"]
        subprocess.run([*pip, "wheel", "--no-deps", "-w", folder, ROOT / "edge"], check=True)
        (wheel,) = folder.glob("*.whl")
        print(f"{wheel.name}: {wheel.stat().st_size / 1e3:.0f} kB")
        (folder / "frames").mkdir()
        shutil.copy(args.image, folder / "frames")
        config = {
            "name": "benchmark",
            "bundle": str(args.bundle.resolve()),
            "source": {"type": "folder", "path": "frames"},
            "outputs": [{"type": "log", "path": "/dev/stdout"}],
        }
        (folder / "station.yaml").write_text(json.dumps(config))
        site = [str(path) for path in folder.glob("venv/lib/*/site-packages")]
        for extra in ("", "[openvino]"):
            constraints = ["--constraint", ROOT / "constraints.txt"]
            subprocess.run([*pip, "install", *constraints, f"{wheel}{extra}"], check=True)
            name, command = f"flawline-edge{extra}", [folder / "venv/bin/flawline", "station"]
            show(name, sizes_mb(name, site), [*command, "station.yaml"], folder, args.runs)
        predict = [sys.executable, "-c", PREDICT]
        show("ultralytics", sizes_mb("ultralytics", sys.path), predict, folder, args.runs)


if __name__ == "__main__":
    main()
