"""Times the gate on made-up evidence for two models, with the most detections that it can hold.

python benchmarks/gate_speed.py [IMAGES] [DETECTIONS_PER_IMAGE]
"""

import sys
import time
from pathlib import Path

import numpy as np

from flawline.core.dataset import Split
from flawline.core.params import GateParams
from flawline.evaluation.checks import decide
from flawline.evaluation.contest import hold_contest
from flawline.evaluation.evidence import Evidence, Trial
from flawline.runtime.verdict import Verdict

CLASSES, SIDE, BOXES = list("abcdef"), 200, 3


def some_boxes(random, *shape):
    return np.concatenate(
        [random.uniform(0, 120, (*shape, 2)), random.uniform(20, 80, (*shape, 2))], -1
    )


def make_truth(boxes):
    images = [
        {"id": i, "file_name": "", "width": SIDE, "height": SIDE, "source": "", "hash": str(i)}
        | {"group": str(i), "part": str(i)}
        for i in range(1, len(boxes) + 1)
    ]
    notes = [
        {"id": BOXES * i + n, "image_id": i, "category_id": 1 + i % len(CLASSES), "bbox": box}
        | {"area": box[2] * box[3]}
        for i, own in enumerate(boxes.tolist(), 1)
        for n, box in enumerate(own)
    ]
    categories = [{"id": i, "name": name} for i, name in enumerate(CLASSES, 1)]
    info = {"colour": False, "good_classes": []}
    return Split(info=info, images=images, annotations=notes, categories=categories)


def make_evidence(name, truth, boxes, detections, jitter, random):
    """Each true box is found twice, roughly. The rest are false alarms with lower scores."""
    near = np.abs(np.tile(boxes, (1, 2, 1)) + random.normal(0, jitter, (len(boxes), 2 * BOXES, 4)))
    found = np.concatenate([near, some_boxes(random, len(boxes), detections - 2 * BOXES)], axis=1)
    scores = random.random(found.shape[:2]) * np.where(np.arange(detections) < 2 * BOXES, 1, 0.3)
    predictions = [
        {
            "image_id": i,
            "category_id": 1 + (i + n // 10) % len(CLASSES),
            "bbox": box,
            "score": score,
        }
        for i, row in enumerate(zip(found.tolist(), scores.tolist(), strict=True), 1)
        for n, (box, score) in enumerate(zip(*row, strict=True))
    ]
    verdicts = {image.id: Verdict("", "reject", "", [], name, "", 1.0) for image in truth.images}
    trial = Trial(
        bundle=name, classes=CLASSES, dataset=Path(), test_split="", left_out=0, verdicts=verdicts
    )
    return Evidence(trial, truth, predictions)


def main(images=5000, detections=100):
    random = np.random.default_rng(0)
    boxes = some_boxes(random, int(images), BOXES)
    truth = make_truth(boxes)
    ours, theirs = (
        make_evidence(name, truth, boxes, int(detections), jitter, random)
        for name, jitter in (("new", 5), ("old", 6))
    )
    for name, work in {
        "the comparison": lambda: hold_contest(ours, theirs, GateParams().margin),
        "the whole decision": lambda: decide(ours, theirs, GateParams()),
    }.items():
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        print(
            f"{name}: {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
