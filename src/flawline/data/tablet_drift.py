"""The generated line in production, mostly good parts, and the ways in which it can change."""

from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator

from flawline.core.images import Frame
from flawline.data.tablet_defects import DefectKind
from flawline.data.tablets import HEIGHT, UNCOATED, WIDTH, Shot, TabletLine

SampleDrift = Literal[
    "none", "light", "focus", "noise", "shift", "colour", "new-defect", "mix-up", "defect-rate"
]

NEW_CLASSES: dict[SampleDrift | None, list[str]] = {"new-defect": ["chip"], "mix-up": ["foreign"]}

# Far past any sample's frames, so that a model never meets in production a part that it has seen.
_FIRST_PART = 100_000_000
_USUAL_DEFECT_SHARE, _HIGH_DEFECT_SHARE, _NEW_DEFECT_SHARE = 0.02, 0.15, 0.2
_NEW_COATING_BGR = (0.45, 0.62, 1.0)
_DIMMED = 0.85
_DEFOCUS_PX = 1.5
_NOISE_LEVELS = 6
_SHIFT_XY = (32, 15)


class Production:
    """The line of `flawline sample` with one change, or none. Thread-safe."""

    def __init__(self, seed: int, drift: SampleDrift) -> None:
        self._seed, self._drift = seed, drift
        self._line = TabletLine(seed)

    def shoot(self, index: int, day: int) -> Shot:
        part = _FIRST_PART + index
        rng = np.random.default_rng([self._seed, part])
        if self._drift == "mix-up" and rng.random() < _NEW_DEFECT_SHARE:
            stray = self._line.shoot(part, day, coating_bgr=_NEW_COATING_BGR)
            return Shot(stray.frame, [("foreign", xyxy) for _, xyxy in stray.labels])
        coating = _NEW_COATING_BGR if self._drift == "colour" else UNCOATED
        shot = self._line.shoot(part, day, self._defects(rng), coating)
        if self._drift == "shift":
            return _shifted(shot)
        return Shot(self._through_camera(shot.frame, rng), shot.labels)

    def _defects(self, rng: Generator) -> list[DefectKind]:
        share = _HIGH_DEFECT_SHARE if self._drift == "defect-rate" else _USUAL_DEFECT_SHARE
        defects: list[DefectKind] = []
        if rng.random() < share:
            defects.append("crack" if rng.random() < 0.5 else "contamination")
        if self._drift == "new-defect" and rng.random() < _NEW_DEFECT_SHARE:
            defects.append("chip")
        return defects

    def _through_camera(self, frame: Frame, rng: Generator) -> Frame:
        match self._drift:
            case "light":
                return cv2.convertScaleAbs(frame, alpha=_DIMMED)
            case "focus":
                return cv2.GaussianBlur(frame, (0, 0), _DEFOCUS_PX)
            case "noise":
                noise = _NOISE_LEVELS * rng.standard_normal(frame.shape, np.float32)
                return cv2.add(frame, noise, dtype=cv2.CV_8U)
        return frame


def _shifted(shot: Shot) -> Shot:
    x, y = _SHIFT_XY
    frame = cv2.copyMakeBorder(shot.frame[:-y, :-x], y, 0, x, 0, cv2.BORDER_REPLICATE)
    labels = [
        (name, (x1 + x, y1 + y, min(x2 + x, WIDTH), min(y2 + y, HEIGHT)))
        for name, (x1, y1, x2, y2) in shot.labels
        if x1 + x < WIDTH and y1 + y < HEIGHT
    ]
    return Shot(frame, labels)
