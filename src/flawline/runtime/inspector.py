"""Judges frames with a bundle. Evaluation and the line run this same code."""

import os
from datetime import UTC, datetime
from pathlib import Path
from time import perf_counter
from typing import Self

import numpy as np

from flawline.core.boxes import Detections
from flawline.core.errors import BundleError, ImageError
from flawline.core.images import Frame, decode_image, read_image, to_8_bits
from flawline.runtime.bundle import MODEL, Bundle
from flawline.runtime.engine import Engine
from flawline.runtime.letterbox import contrast, size_wh
from flawline.runtime.postprocess import detect, distinct
from flawline.runtime.verdict import Detection, Verdict

FrameOrPath = Frame | str | os.PathLike[str]
# Integer kernels round differently from one processor to the next.
GOLDEN_TOLERANCE = {"fp32": 0.01, "int8": 0.1}


class Inspector:
    """Gives each frame a verdict, and fails closed: what cannot be judged is rejected.

    One instance may be shared between threads.
    """

    def __init__(self, bundle: Bundle, threads: int | None = None) -> None:
        self.bundle = bundle
        self.manifest = manifest = bundle.manifest
        self._engine = Engine(bundle.files[MODEL], threads)
        defect, confirm = manifest.thresholds.defect, manifest.thresholds.confirm
        self._thresholds = np.array(
            [confirm if name in manifest.good_classes else defect for name in manifest.classes]
        )
        self._check_golden_frames()

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> Self:
        """Verify and load a bundle, or raise `BundleError`."""
        return cls(Bundle.open(Path(path)), threads)

    def inspect(self, frame: FrameOrPath, source: str | None = None) -> Verdict:
        """Judge a BGR or grey array, or an image file; `source` names it in the verdict."""
        started = perf_counter()
        if isinstance(frame, str | os.PathLike):
            source = source or os.fspath(frame)
        try:
            scaled, frame_wh = self._scale(frame)
            if contrast(scaled) < self.manifest.min_contrast:
                raise ImageError("the frame is blank")
            found = self._detect(scaled, frame_wh, self._thresholds.min())
        except Exception as error:  # whatever went wrong, the part must not pass
            return self._verdict(source, f"cannot be judged: {error}", [], started)
        sure = self._named(distinct(found[found.scores >= self._thresholds[found.classes]]))
        return self._verdict(source, self._objection(sure), sure, started)

    def detect(self, frame: FrameOrPath, min_score: float = 0.25) -> list[Detection]:
        """Return up to 100 detections, best first. Raises `ImageError` on an unusable frame."""
        return self._named(self._detect(*self._scale(frame), min_score))

    def _scale(self, frame: FrameOrPath) -> tuple[Frame, tuple[int, int]]:
        if isinstance(frame, str | os.PathLike):
            frame = read_image(Path(frame))
        if not isinstance(frame, np.ndarray):
            raise ImageError(f"expected an array or a path, not {type(frame).__name__}")
        scaled = self.manifest.input.scale(to_8_bits(frame, self.manifest.white_level))
        return scaled, size_wh(frame)

    def _detect(self, scaled: Frame, frame_wh: tuple[int, int], min_score: float) -> Detections:
        return detect(self._engine, self.manifest.input, scaled, frame_wh, min_score)

    def _named(self, found: Detections) -> list[Detection]:
        boxes = found.xyxy.astype(float).round(2).tolist()
        rows = zip(found.classes.tolist(), found.scores.tolist(), boxes, strict=True)
        return [Detection(self.manifest.classes[index], score, box) for index, score, box in rows]

    def _objection(self, found: list[Detection]) -> str | None:
        good = self.manifest.good_classes
        if defects := dict.fromkeys(item.label for item in found if item.label not in good):
            return "defect: " + ", ".join(defects)
        return "no good part confirmed" if good and not found else None

    def _verdict(
        self, source: str | None, objection: str | None, found: list[Detection], started: float
    ) -> Verdict:
        return Verdict(
            source=source,
            verdict="reject" if objection else "pass",
            reason=objection or ("good part confirmed" if found else "no defect found"),
            detections=found,
            bundle=self.manifest.id,
            time=datetime.now(UTC).isoformat(timespec="milliseconds"),
            latency_ms=round((perf_counter() - started) * 1000, 3),
        )

    def _check_golden_frames(self) -> None:
        for golden in self.manifest.golden:
            scaled, _ = self._scale(decode_image(self.bundle.files[golden.file]))
            scores = self._engine.best_scores(self.manifest.input.views(scaled))
            error = np.abs(scores - golden.scores).max()
            if error > GOLDEN_TOLERANCE[self.manifest.precision]:
                raise BundleError(
                    f"{self.bundle.folder / golden.file}: on this machine the model's scores differ"
                    f" from those at export by {error:.3f}; export with export.precision=fp32"
                )
