"""Trains stock YOLO11n, then finds how soon FlawNet reaches its accuracy on `val`.

    python benchmarks/training.py DATASET WORK [--stock-epochs 30] [--epochs 4 6 8 12]

Each time runs from the call that trains to its return, so it leaves out Python's imports. Both
models' detections are scored by the same COCO code.
"""

import argparse
import time
from pathlib import Path

import torch
from stock import as_yolo_data, load_yolo

from flawline.core.boxes import Detections
from flawline.core.dataset import read_split
from flawline.core.params import ModelParams, TrainParams
from flawline.evaluation.coco import MIN_SCORE, CocoScores, to_predictions
from flawline.registry.store import Store
from flawline.steps.train import train
from flawline.training.examples import Examples
from flawline.training.graph import ShippedGraph

STOCK_SIDE = 224


def train_stock(dataset: Path, work: Path, epochs: int) -> tuple[float, float]:
    data = as_yolo_data(dataset, work / "data")
    model = load_yolo("yolo11n.yaml")
    import ultralytics.utils

    # Its check of mixed precision would download these.
    ultralytics.utils.WEIGHTS_DIR = work
    load_yolo("yolo26n.yaml").save(work / "yolo26n.pt")
    started = time.perf_counter()
    model.train(data=str(data), imgsz=STOCK_SIDE, epochs=epochs, project=str(work), plots=False)
    seconds = time.perf_counter() - started
    val, predictions = read_split(dataset, "val"), []
    for image in val.images:
        (result,) = model(dataset / image.file_name, conf=MIN_SCORE, max_det=100, verbose=False)
        boxes = result.boxes.cpu().numpy()
        predictions += to_predictions(
            image.id, Detections(boxes.xyxy, boxes.conf, boxes.cls.astype(int))
        )
    return seconds, CocoScores(val, predictions).accuracy().map50


def train_ours(dataset: Path, work: Path, epochs: int) -> tuple[float, float]:
    out, params = work / f"flawnet-{epochs}", TrainParams(epochs=epochs, minutes=None)
    started = time.perf_counter()
    trained = train(dataset, out, ModelParams(), params, Store(work, "flawline"))
    seconds = time.perf_counter() - started
    val = Examples(dataset, read_split(dataset, "val"), trained.input)
    graph = ShippedGraph(trained.load_model(out).to("cuda" if torch.cuda.is_available() else "cpu"))
    return seconds, val.accuracy(val.detections(graph.run)).map50


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dataset", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--stock-epochs", type=int, default=30)
    parser.add_argument("--epochs", type=int, nargs="+", default=[4, 6, 8, 12])
    options = parser.parse_args()
    options.work.mkdir()
    runs = [("flawnet", train_ours, epochs) for epochs in options.epochs]
    for name, run, epochs in [*runs, ("stock yolo11n", train_stock, options.stock_epochs)]:
        seconds, map50 = run(options.dataset, options.work, epochs)
        print(f"{name}, {epochs} epochs: {seconds:.1f} s, val mAP50 {map50:.1%}", flush=True)


if __name__ == "__main__":
    main()
