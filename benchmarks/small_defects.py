"""Trains on generated hairlines and specks, and measures what is found.

python benchmarks/small_defects.py hairlines|specks WORK_DIR [train.minutes=4 ...]

hairlines: 320×240 frames with scratches 1 px thick and 100 to 280 px long.
specks: 2048×1000 frames with 6 px pits, and scratches long enough to cross tile seams.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from flawline.core.boxes import grow, overlaps
from flawline.core.images import write_image
from flawline.core.params_file import resolve_params
from flawline.evaluation.evidence import Evidence
from flawline.registry.store import Store
from flawline.steps.evaluate import evaluate
from flawline.steps.export import export
from flawline.steps.prepare import prepare
from flawline.steps.train import train

SCRATCH, PIT = 0, 1
SPLITS = {
    "hairlines": {"train": 300, "val": 80, "test": 80},
    "specks": {"train": 100, "val": 24, "test": 40},
}


def steel(rng, width, height):
    light = rng.uniform(90, 150, (height // 80 + 1, width // 80 + 1)).astype(np.float32)
    grain = cv2.blur(rng.standard_normal((height, width), np.float32), (3, 3)) * 18
    return cv2.resize(light, (width, height), interpolation=cv2.INTER_CUBIC) + grain


def frame(kind, rng, defective):
    width, height = (320, 240) if kind == "hairlines" else (2048, 1000)
    pixels, rows = steel(rng, width, height), []
    if not defective:
        shapes = []
    elif kind == "hairlines":
        across = rng.random() < 0.5
        shapes = [
            (SCRATCH, rng.integers(100, 280), 1) if across else (SCRATCH, 1, rng.integers(100, 220))
        ]
    else:
        shapes = [(PIT, 6, 6)] * rng.integers(1, 4)
        shapes += [(SCRATCH, rng.integers(400, 900), 6)] * (rng.random() < 0.4)
    for label, w, h in shapes:
        x, y = rng.integers(width - w), rng.integers(height - h)
        pixels[y : y + h, x : x + w] += rng.uniform(30, 60) * (1 if label == SCRATCH else -1)
        rows.append(
            f"{label} {(x + w / 2) / width} {(y + h / 2) / height} {w / width} {h / height}"
        )
    return pixels.clip(0, 255).astype(np.uint8), rows


def generate(kind, root):
    rng = np.random.default_rng(0)
    for split, count in SPLITS[kind].items():
        (root / split).mkdir(parents=True)
        for index in range(count):
            pixels, rows = frame(kind, rng, defective=index % 4 > 0)
            write_image(root / split / f"{index}.png", pixels)
            (root / split / f"{index}.txt").write_text("\n".join(rows))
    (root / "classes.txt").write_text("scratch\n" if kind == "hairlines" else "scratch\npit\n")


def boxes_on_each_scratch(evidence):
    """Return how many of the verdict's boxes lie on each true scratch."""
    counts = []
    for item in evidence.truth.labelled():
        detections = evidence.trial.verdicts[item.image.id].detections
        found = [d.box for d in detections if d.label == "scratch"]
        for true in item.xyxy[item.classes == SCRATCH]:
            shared = overlaps(grow(np.array([true, *found], np.float32), 2))[0, 1:]
            counts.append(int((shared > 0.5).sum()))
    return counts


def main(kind, work, *settings):
    work, params = Path(work), resolve_params(None, settings)
    source, dataset = work / kind, work / f"{kind}-dataset"
    if not source.exists():
        generate(kind, source)
    prepare([source], dataset, params.data)
    trained = train(dataset, work / "trained", params.model, params.train, Store(work, "benchmark"))
    export(work / "trained", dataset, work / "bundle", params.export, params.gate)
    metrics = evaluate(work / "bundle", dataset, work / "evidence")
    counts = boxes_on_each_scratch(Evidence.read(work / "evidence"))
    print(f"{trained.input}, {trained.epochs} epochs, {metrics.latency_ms['p50']} ms a frame")
    print(metrics.summary())
    print({name: row.ap50 for name, row in metrics.per_class.items()})
    print(f"of {len(counts)} scratches, {counts.count(0)} missed and {counts.count(1)} in one box")


if __name__ == "__main__":
    main(*sys.argv[1:])
