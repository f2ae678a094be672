"""Measures a bundle on the test split."""

from pathlib import Path

from flawline.core.dataset import read_split
from flawline.core.errors import FlawlineError
from flawline.core.output import output_folder
from flawline.evaluation.evidence import Evidence, Metrics
from flawline.reports.evaluation import write_evaluation_report
from flawline.runtime.inspector import Inspector


def evaluate(bundle: Path, dataset: Path, out: Path) -> Metrics:
    inspector = Inspector.load(bundle)
    test = read_split(dataset, "test")
    with output_folder(out, "evaluate", inputs=[bundle, dataset]) as folder:
        evidence = Evidence.gather(inspector, dataset, test)
        if not evidence.truth.images:
            raise FlawlineError(
                f"{bundle} was trained or tuned on every test image in {dataset}; use new ones"
            )
        evidence.write(folder)
        write_evaluation_report(folder, evidence, inspector)
    return evidence.metrics
