"""Evidence for the gate's and the registry's tests, without the slow parts of `evaluate`."""

from pathlib import Path

from flawline.core.dataset import read_split
from flawline.evaluation.evidence import Evidence
from flawline.runtime.inspector import Inspector


def write_evidence(bundle, dataset, out, robustness=False):
    Path(out).mkdir()
    inspector = Inspector.load(bundle, threads=1)
    Evidence.gather(inspector, dataset, read_split(dataset, "test"), robustness).write(Path(out))
    return out
