"""What a bundle did on a test split, frame by frame, and the metrics that follow from it."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import RootModel

from flawline.core.dataset import Split
from flawline.core.errors import FlawlineError
from flawline.core.images import read_image
from flawline.core.paths import is_folder
from flawline.core.progress import progress
from flawline.core.records import Record
from flawline.evaluation.coco import MIN_SCORE, Accuracy, CocoScores, Prediction, named_predictions
from flawline.evaluation.headline import Headline
from flawline.evaluation.matching import precision_and_recall
from flawline.evaluation.rates import Flags, Parts, rate_of
from flawline.evaluation.robustness import Degraded, measure_robustness, robustness_sample
from flawline.runtime.bundle import MODEL
from flawline.runtime.inspector import Inspector
from flawline.runtime.verdict import Verdict

METRICS = "metrics.json"


class Metrics(Accuracy, Headline, Record):
    precision: float | None = None
    recall: float | None = None
    """Both count boxes, at the score where F1 peaks, as the papers do."""
    images: int
    latency_ms: dict[str, float]
    bundle: str
    robustness: dict[str, Degraded] = {}
    """For each degradation, and for `clean`; empty if it was not measured."""


class Trial(Record):
    """The part of the evidence that COCO's files have no place for."""

    format: Literal[1] = 1
    bundle: str
    classes: list[str]
    dataset: Path
    test_split: str
    """The hash of the whole test split, before images that the model has seen are left out."""
    left_out: int
    verdicts: dict[int, Verdict]
    robustness: dict[str, Degraded] = {}
    robustness_images: int = 0
    model_bytes: int | None = None


class _Predictions(RootModel[list[Prediction]], Record):
    pass


@dataclass(frozen=True)
class Evidence:
    trial: Trial
    truth: Split
    """The test images that the model was neither trained nor tuned on."""
    predictions: list[Prediction]

    @classmethod
    def gather(
        cls, inspector: Inspector, dataset: Path, test: Split, robustness: bool = True
    ) -> Self:
        """Run the line's own code on each test image that is new to the model."""
        seen = inspector.bundle.seen
        known_parts = {image.part for image in test.images if image.hash in seen}
        truth = test.only({image.id for image in test.images if image.part not in known_parts})
        verdicts, predictions = {}, []
        for image in progress(truth.images, f"judging with {inspector.manifest.id}", unit="image"):
            frame = read_image(dataset / image.file_name)
            verdict, found = inspector.examine(frame, image.source, MIN_SCORE)
            verdicts[image.id] = replace(verdict, signals={})  # they are for the monitor alone
            predictions += named_predictions(truth, image.id, found)
        trial = Trial(
            bundle=inspector.manifest.id,
            classes=inspector.manifest.classes,
            dataset=dataset,
            test_split=test.hash,
            left_out=len(test.images) - len(truth.images),
            model_bytes=len(inspector.bundle.files[MODEL]),
            verdicts=verdicts,
        )
        if robustness and truth.images:
            sample = robustness_sample(truth)
            trial.robustness = measure_robustness(inspector, dataset, sample)
            trial.robustness_images = len(sample.images)
        return cls(trial, truth, predictions)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not is_folder(folder):
            raise FlawlineError(f"{folder}: no such folder; `flawline evaluate` makes evidence")
        trial = Trial.read(folder / "trial.json", "evaluate")
        trial.dataset = (folder / trial.dataset).resolve()
        predictions = _Predictions.read(folder / "predictions.json", "evaluate").root
        return cls(trial, Split.read(folder / "truth.json", "evaluate"), predictions)

    def write(self, folder: Path) -> None:
        # Relative, so that the gate still finds the images once the project has moved.
        dataset = Path(os.path.relpath(self.trial.dataset.resolve(), folder))
        self.trial.model_copy(update={"dataset": dataset}).write(folder / "trial.json")
        self.truth.write(folder / "truth.json")
        self.metrics.write(folder / METRICS)
        (folder / "predictions.json").write_text(json.dumps(self.predictions), encoding="utf-8")

    def only(self, image_ids: set[int]) -> Self:
        predictions = [row for row in self.predictions if row["image_id"] in image_ids]
        return type(self)(self.trial, self.truth.only(image_ids), predictions)

    @cached_property
    def rejected(self) -> Flags:
        verdicts = (self.trial.verdicts[image.id] for image in self.truth.images)
        return np.array([verdict.verdict == "reject" for verdict in verdicts], bool)

    @cached_property
    def parts(self) -> Parts:
        return Parts(self.truth)

    @cached_property
    def scores(self) -> CocoScores:
        return CocoScores(self.truth, self.predictions)

    @cached_property
    def metrics(self) -> Metrics:
        latencies = [verdict.latency_ms for verdict in self.trial.verdicts.values()]
        precision, recall = precision_and_recall(self.truth, self.predictions)
        return Metrics(
            **dict(self.scores.accuracy()),
            escape_rate=rate_of(self.parts.escapes(self.rejected)),
            false_reject_rate=rate_of(self.parts.false_rejects(self.rejected)),
            precision=precision,
            recall=recall,
            images=len(self.truth.images),
            latency_ms={f"p{p}": round(float(np.percentile(latencies, p)), 2) for p in (50, 99)},
            bundle=self.trial.bundle,
            robustness=self.trial.robustness,
        )
