"""Pictures of test parts with their boxes, and heat maps of where the model sees defects."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

import cv2
import numpy as np
from numpy.typing import ArrayLike

from flawline.core.boxes import Floats
from flawline.core.dataset import LabelledImage
from flawline.core.images import Frame, read_image, to_grey
from flawline.core.sampling import spread
from flawline.evaluation.evidence import Evidence
from flawline.reports.page import THUMBNAIL_PX, shrink
from flawline.runtime.inspector import Inspector
from flawline.runtime.letterbox import size_wh

MOST_BOXES = 4
HEAT_OPACITY = 0.7
Box = tuple[str, float, float, float, float]


@dataclass(frozen=True)
class Picture:
    """What the macro in `picture.html` takes."""

    frame: Frame
    caption: str
    source: str
    truth: list[Box]
    found: list[Box]


def varied(items: Sequence[LabelledImage], most: int) -> list[LabelledImage]:
    """Return up to `most` items, taking each mix of classes in turn so that rare ones show."""
    kinds: dict[frozenset[int], list[LabelledImage]] = {}
    for item in items:
        kinds.setdefault(frozenset(item.classes.tolist()), []).append(item)
    turns = zip_longest(*(spread(kinds[kind], most) for kind in sorted(kinds, key=len)))
    return [item for turn in turns for item in turn if item][:most]


def with_boxes(evidence: Evidence, item: LabelledImage, caption: str) -> Picture:
    frame = read_image(evidence.trial.dataset / item.image.file_name)
    return _picture(evidence, item, frame, caption)


def with_heat(evidence: Evidence, item: LabelledImage, inspector: Inspector) -> Picture:
    frame = read_image(evidence.trial.dataset / item.image.file_name)
    passed = evidence.trial.verdicts[item.image.id].verdict == "pass"
    glowing = glow(frame, inspector.heat(frame))
    return replace(_picture(evidence, item, glowing, "Passed" if passed else "Rejected"), found=[])


def glow(frame: Frame, heat: Floats) -> Frame:
    """Return a frame in grey, coloured by the score at each place."""
    grey = to_grey(frame)
    # The root, or the faint scores that decide an escape would not show.
    level = np.sqrt(heat.clip(0, 1))
    colours = cv2.applyColorMap(cv2.convertScaleAbs(level, alpha=255), cv2.COLORMAP_TURBO)
    opacity = np.minimum(2 * level, HEAT_OPACITY)
    return cv2.blendLinear(colours, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), opacity, 1 - opacity)


def heat_scale() -> Frame:
    """Return the colours of `glow` as a strip, even in the root of the score."""
    scores = np.linspace(0, 1, THUMBNAIL_PX, dtype=np.float32) ** 2
    return glow(np.full((8, THUMBNAIL_PX), 160, np.uint8), np.tile(scores, (8, 1)))


def _picture(evidence: Evidence, item: LabelledImage, frame: Frame, caption: str) -> Picture:
    found = evidence.trial.verdicts[item.image.id].detections[:MOST_BOXES]
    x1, y1, x2, y2 = _window([*item.xyxy.tolist(), *(d.box for d in found)], size_wh(frame))
    small = shrink(frame[y1:y2, x1:x2])
    scale = small.shape[1] / (x2 - x1)

    def placed(label: str, corners: ArrayLike) -> Box:
        left, top, right, bottom = (np.subtract(corners, [x1, y1] * 2) * scale).round(1).tolist()
        return label, left, top, right, bottom

    labels = (evidence.truth.classes[index] for index in item.classes)
    return Picture(
        small,
        caption + (" (detail)" if (x2 - x1, y2 - y1) != size_wh(frame) else ""),
        item.image.source,
        truth=list(map(placed, labels, item.xyxy, strict=True)),
        found=[placed(f"{d.label} {d.score:.2f}", d.box) for d in found],
    )


def _window(boxes: list[list[float]], frame_wh: tuple[int, int]) -> list[int]:
    """Return the corners of a square around the boxes, which would be lost in a large frame."""
    if not boxes:
        return [0, 0, *frame_wh]
    least, most = np.min(boxes, axis=0)[:2], np.max(boxes, axis=0)[2:]
    sides = np.minimum(max(THUMBNAIL_PX, int(1.5 * max(most - least))), frame_wh)
    origin = ((least + most - sides) / 2).clip(0, frame_wh - sides).astype(int)
    return [*origin.tolist(), *(origin + sides).tolist()]
