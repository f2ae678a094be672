"""Measures the share of old images that change split when a dataset grows by 10%.

python benchmarks/split_stability.py SOURCE [TRIALS]

Each trial withholds random frames, or random whole parts, and compares with the whole source.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from flawline.core.dataset import SPLITS, read_split
from flawline.core.params import DataParams
from flawline.steps.prepare import prepare


def placed(source, out):
    """Return each image and its split, by its path in the source."""
    prepare([source], out, DataParams())
    return {i.source: (i, name) for name in SPLITS for i in read_split(out, name).images}


def share_moved(source, whole, unit, seed):
    units = sorted({getattr(image, unit) for image, _ in whole.values()})
    new = set(np.random.default_rng(seed).choice(units, round(len(units) / 11), replace=False))
    with TemporaryDirectory() as scratch:
        earlier = shutil.copytree(source, Path(scratch, "source"))
        for path, (image, _) in whole.items():
            if getattr(image, unit) in new:
                (earlier / path).unlink()
        before = placed(earlier, Path(scratch, "dataset"))
    return np.mean([split != whole[p][1] for p, (_, split) in before.items() if p in whole])


def main(source, trials=5):
    with TemporaryDirectory() as scratch:
        whole = placed(Path(source), Path(scratch, "dataset"))
    for title, unit in (("random frames", "source"), ("new parts", "part")):
        shares = (share_moved(source, whole, unit, seed) for seed in range(int(trials)))
        print(f"{title}: {', '.join(f'{share:.1%}' for share in shares)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
