"""Trains every model on one dataset, FlawNet for half as long, and sets accuracy against latency.

    python benchmarks/models.py DATASET WORK [--minutes 2] [--models NAME ...]

WORK keeps each model for the next run, and gets `models.svg`. The bundles are timed in turns, from
a decoded frame to its verdict.
"""

import argparse
from pathlib import Path
from typing import get_args

from matplotlib.figure import Figure
from turns import FRAMES, quickest_ms

from flawline import Inspector
from flawline.core.dataset import read_split
from flawline.core.images import read_image
from flawline.core.params import ExportParams, GateParams, ModelName, ModelParams, TrainParams
from flawline.core.sampling import spread
from flawline.evaluation.evidence import Evidence
from flawline.registry.store import Store
from flawline.steps.export import export
from flawline.steps.train import train
from flawline.training.trained import Trained


def make(name, dataset, work, minutes):
    trained, bundle, evidence = (work / name / part for part in ("trained", "bundle", "evidence"))
    if not evidence.exists():
        budget = TrainParams(minutes=minutes if name == "flawnet" else 2 * minutes)
        train(dataset, trained, ModelParams(name=name), budget, Store(work, "benchmark"))
        export(trained, dataset, bundle, ExportParams(precision="fp32"), GateParams())
        test = read_split(dataset, "test")
        found = Evidence.gather(Inspector.load(bundle), dataset, test, robustness=False)
        evidence.mkdir()
        found.write(evidence)
    return Trained.from_folder(trained), Evidence.read(evidence).metrics


def latencies_ms(names, dataset, work):
    images = spread(read_split(dataset, "val").images, FRAMES)
    frames = [read_image(dataset / image.file_name) for image in images]
    routes = {name: Inspector.load(work / name / "bundle").inspect for name in names}
    return quickest_ms(routes, frames)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("dataset", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--minutes", type=float, default=2, help="FlawNet's")
    parser.add_argument("--models", nargs="+", default=get_args(ModelName))
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    made = {n: make(n, options.dataset, options.work, options.minutes) for n in options.models}
    plot = Figure((6.5, 3.6), layout="constrained").subplots()
    for name, ms in latencies_ms(options.models, options.dataset, options.work).items():
        trained, metrics = made[name]
        start = "ImageNet" if trained.started_from else "random"
        row = f"{trained.minutes:.1f} | {trained.epochs} | {100 * metrics.map50:.1f} | {ms:.1f}"
        print(f"| `{name}` | {start} | {row} |")
        marker = "D" if trained.started_from else "o"
        plot.plot(ms, 100 * metrics.map50, marker, label=name, alpha=0.8)
    plot.set(xlabel="ms a frame", ylabel="test mAP50, %", xlim=(0, None))
    plot.set_title("Diamonds had pretrained weights", loc="left", fontsize="medium")
    plot.figure.legend(loc="outside right center", frameon=False)
    plot.figure.savefig(options.work / "models.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
