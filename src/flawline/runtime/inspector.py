"""Judges frames with a bundle. Evaluation and the line run this same code."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import NamedTuple, Self

import cv2
import numpy as np

from flawline.core.boxes import Detections, Floats
from flawline.core.errors import ImageError
from flawline.core.images import Frame, read_image, to_8_bits
from flawline.runtime.blank import contrast
from flawline.runtime.bundle import Bundle
from flawline.runtime.engine import Outputs, best_scores
from flawline.runtime.engine_choice import EngineChoice, choose_engine
from flawline.runtime.heat import heat_map
from flawline.runtime.letterbox import size_wh
from flawline.runtime.postprocess import decode, distinct
from flawline.runtime.signals import Signals, measure
from flawline.runtime.verdict import DEFECT, UNCONFIRMED, UNJUDGED, Detection, Verdict

FrameOrPath = Frame | str | os.PathLike[str]
SHORT_STREAM = 32
"""So few frames do not repay starting a second engine."""


class _Picture(NamedTuple):
    frame: Frame
    scaled: Frame


class Inspector:
    """Gives each frame a verdict, and fails closed: what cannot be judged is rejected.

    One instance may be shared between threads. Its own `threads` share each frame, for the least
    latency; with `parallel`, each takes a frame from one of the callers, for the most frames.
    """

    def __init__(
        self,
        bundle: Bundle,
        threads: int | None = None,
        engine: EngineChoice = "auto",
        parallel: bool = False,
    ) -> None:
        self.bundle = bundle
        self.manifest = manifest = bundle.manifest
        self._engine = choose_engine(bundle, engine, threads, parallel)
        self.engine, self.threads = self._engine.name, self._engine.threads
        defect, confirm = manifest.thresholds.defect, manifest.thresholds.confirm
        self._thresholds = np.array(
            [confirm if name in manifest.good_classes else defect for name in manifest.classes]
        )
        self._least_threshold = float(self._thresholds.min())

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        threads: int | None = None,
        engine: EngineChoice = "auto",
        parallel: bool = False,
    ) -> Self:
        """Verify and load a bundle, or raise `BundleError`."""
        return cls(Bundle.open(Path(path)), threads, engine, parallel)

    def inspect(self, frame: FrameOrPath, source: str | None = None) -> Verdict:
        """Judge a BGR or grey array, or an image file; `source` names it in the verdict."""
        return self.examine(frame, source, None)[0]

    def examine(
        self, frame: FrameOrPath, source: str | None, min_score: float | None
    ) -> tuple[Verdict, list[Detection]]:
        """Return what `inspect` and `detect` would, from one run of the model.

        A frame that cannot be judged has no detections.
        """
        started = perf_counter()
        if isinstance(frame, str | os.PathLike):
            source = source or os.fspath(frame)
        signals: Signals = {}
        try:
            picture = self._picture(frame)
            if self._is_blank(picture.scaled):
                signals = measure(picture.frame, None, None)
                raise ImageError("the frame is blank")
            outputs = self._run(picture)
            found = self._decode(outputs, picture, self._least_threshold)
            signals = measure(picture.frame, best_scores(outputs), _embedding(outputs))
        except Exception as error:  # whatever went wrong, the part must not pass
            return self._verdict(source, f"{UNJUDGED}{error}", [], signals, started), []
        sure = self._named(distinct(found[found.scores >= self._thresholds[found.classes]]))
        verdict = self._verdict(source, self._objection(sure), sure, signals, started)
        if min_score is None:
            return verdict, []
        return verdict, self._named(self._decode(outputs, picture, min_score))

    def stream(self, frames: Iterable[tuple[str | None, FrameOrPath]]) -> Iterator[Verdict]:
        """Yield a verdict for each (source, frame), in order, judging several at once.

        It reads a few frames ahead, so it suits files and video, not a camera that may pause.
        """
        remaining = iter(frames)
        for source, frame in islice(remaining, SHORT_STREAM):
            yield self.inspect(frame, source)
        ahead: deque[Future[Verdict]] = deque()
        with ThreadPoolExecutor(self.threads + 1) as pool:
            for source, frame in remaining:
                # A copy, since a reader may fill the same array with its next frame.
                own = frame.copy() if isinstance(frame, np.ndarray) else frame
                ahead.append(pool.submit(self._in_parallel.inspect, own, source))
                if len(ahead) > 2 * self.threads:
                    yield ahead.popleft().result()
            yield from (future.result() for future in ahead)

    def refuse(self, source: str | None, reason: str) -> Verdict:
        """Return a reject for a frame that was never judged."""
        return self._verdict(source, reason, [], {}, perf_counter())

    def detect(self, frame: FrameOrPath, min_score: float = 0.25) -> list[Detection]:
        """Return up to 100 detections, best first. Raises `ImageError` on an unusable frame."""
        picture = self._picture(frame)
        return self._named(self._decode(self._run(picture), picture, min_score))

    def heat(self, frame: FrameOrPath) -> Floats:
        """Return the best defect score at each pixel. Raises `ImageError` on an unusable frame."""
        picture = self._picture(frame)
        heat = heat_map(self._run(picture), self.manifest, picture.scaled)
        return np.asarray(cv2.resize(heat, size_wh(picture.frame)), np.float32)

    @cached_property
    def _in_parallel(self) -> Inspector:
        if self._engine.parallel or self.threads == 1:
            return self
        return Inspector(self.bundle, self.threads, self.engine, parallel=True)

    def _picture(self, frame: FrameOrPath) -> _Picture:
        if isinstance(frame, str | os.PathLike):
            frame = read_image(Path(frame))
        if not isinstance(frame, np.ndarray):
            raise ImageError(f"expected an array or a path, not {type(frame).__name__}")
        frame = to_8_bits(frame, self.manifest.white_level)
        return _Picture(frame, self.manifest.input.scale(frame))

    def _is_blank(self, scaled: Frame) -> bool:
        featureless = self.manifest.featureless
        flat = contrast(scaled) < self.manifest.min_contrast
        return flat or bool(featureless and featureless.fits(scaled))

    def _run(self, picture: _Picture) -> list[Outputs]:
        return [self._engine(view) for view in self.manifest.input.views(picture.scaled)]

    def _decode(self, outputs: list[Outputs], picture: _Picture, min_score: float) -> Detections:
        frame_wh = size_wh(picture.frame)
        return decode(outputs, self.manifest.input, picture.scaled, frame_wh, min_score)

    def _named(self, found: Detections) -> list[Detection]:
        boxes = found.xyxy.astype(float).round(2).tolist()
        rows = zip(found.classes.tolist(), found.scores.tolist(), boxes, strict=True)
        return [Detection(self.manifest.classes[index], score, box) for index, score, box in rows]

    def _objection(self, found: list[Detection]) -> str | None:
        good = self.manifest.good_classes
        if defects := dict.fromkeys(item.label for item in found if item.label not in good):
            return DEFECT + ", ".join(defects)
        return UNCONFIRMED if good and not found else None

    def _verdict(
        self,
        source: str | None,
        objection: str | None,
        found: list[Detection],
        signals: Signals,
        started: float,
    ) -> Verdict:
        return Verdict(
            source=source,
            verdict="reject" if objection else "pass",
            reason=objection or ("good part confirmed" if found else "no defect found"),
            detections=found,
            bundle=self.manifest.id,
            time=datetime.now(UTC).isoformat(timespec="milliseconds"),
            latency_ms=round((perf_counter() - started) * 1000, 3),
            signals=signals,
        )


def _embedding(outputs: list[Outputs]) -> Floats | None:
    found = [view.embedding for view in outputs if view.embedding is not None]
    return np.mean(found, axis=0) if len(found) > 1 else next(iter(found), None)
