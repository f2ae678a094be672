"""Times `Inspector.inspect` and stock Ultralytics in turns: same frames, cores and input size.

    pip install nncf
    python benchmarks/inspection.py BUNDLE DATASET WORK [--frame WIDTHxHEIGHT]

The stock models have random weights, so they find nothing and their NMS costs nothing.
WORK keeps their exports for the next run.
"""

import argparse
from contextlib import chdir
from pathlib import Path

import cv2
from stock import as_yolo_data, load_yolo
from turns import FRAMES, quickest_ms

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.core.sampling import spread

ROUTES = {
    ".pt": None,
    ".onnx": {"format": "onnx", "simplify": False},
    "_int8_openvino_model": {"format": "openvino", "quantize": 8, "fraction": 0.1},
}


def stock_routes(dataset: Path, work: Path, size_hw: list[int], device: str):
    data = work / "data" / "data.yaml"
    if not data.exists():
        as_yolo_data(dataset, data.parent)
    classes = len(read_split(dataset, "val").classes)
    for name in ("yolo11n", "yolo26n"):
        stem = work / f"{name}-{size_hw[1]}x{size_hw[0]}"
        if not Path(f"{stem}.pt").exists():
            model = load_yolo(f"{name}.yaml")
            model.model = type(model.model)(f"{name}.yaml", nc=classes, verbose=False)
            model.model.args = {"task": "detect"}
            model.save(f"{stem}.pt")
        for suffix, options in ROUTES.items():
            if options and device != "cpu":
                continue
            if not Path(f"{stem}{suffix}").exists():
                with chdir(work):
                    load_yolo(f"{stem}.pt").export(imgsz=size_hw, data=str(data), **options)
            model = load_yolo(f"{stem}{suffix}", task="detect")
            yield (
                name + suffix,
                lambda frame, model=model: model(
                    frame, imgsz=size_hw, device=device, verbose=False
                ),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("bundle", "dataset", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--frame", help="resize the frames to this first")
    parser.add_argument("--device", default="cpu", help="for the stock models")
    options = parser.parse_args()
    images = spread(read_split(options.dataset, "val").images, FRAMES)
    frames = [cv2.imread(str(options.dataset / image.file_name)) for image in images]
    if options.frame:
        frames = [cv2.resize(frame, tuple(map(int, options.frame.split("x")))) for frame in frames]

    inspector = Inspector.load(options.bundle)
    manifest = inspector.manifest
    ours = f"{manifest.model} ({inspector.engine}, {manifest.precision})"
    size_hw = [manifest.input.height, manifest.input.width]
    stock = dict(stock_routes(options.dataset, options.work, size_hw, options.device))
    best = quickest_ms({ours: inspector.inspect, **stock}, frames)
    print(f"{frames[0].shape[1]}×{frames[0].shape[0]} frames at {manifest.input}; median ms")
    for name, ms in best.items():
        print(f"{name:34}{ms:8.2f}{ms / best[ours]:7.2f}×")


if __name__ == "__main__":
    main()
