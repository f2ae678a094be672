"""Prints an evidence folder's mAP beside pycocotools' own reading of its files.

python benchmarks/check_map.py EVIDENCE DATASET
"""

import contextlib
import io
import json
import sys
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def main(evidence, dataset):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(dataset / "test.json")
        reference = COCOeval(truth, truth.loadRes(str(evidence / "predictions.json")), "bbox")
        reference.evaluate()
        reference.accumulate()
        reference.summarize()
    metrics = json.loads((evidence / "metrics.json").read_bytes())
    for name, expected in zip(("map50_95", "map50"), reference.stats, strict=False):
        print(f"{name}: flawline {metrics[name]:.6f}, pycocotools {expected:.6f}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
