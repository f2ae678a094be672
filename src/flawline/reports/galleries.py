"""Pictures of test parts with their boxes, and heat maps of where the model sees defects."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

import cv2
import numpy as np

from flawline.core.boxes import Floats
from flawline.core.dataset import LabelledImage
from flawline.core.images import Frame, read_image
from flawline.core.sampling import spread
from flawline.evaluation.evidence import Evidence
from flawline.reports.page import THUMBNAIL_PX, shrink
from flawline.runtime.inspector import Inspector

MOST_BOXES = 5
LEAST_CLOSE_UP_PX = 2 * THUMBNAIL_PX
HEAT_OPACITY = 0.7
Box = tuple[str, float, float, float, float]


@dataclass(frozen=True)
class Picture:
    """What the macro in `picture.html` takes."""

    frame: Frame
    caption: str
    truth: list[Box]
    found: list[Box] = field(default_factory=list)


def varied(items: Sequence[LabelledImage], most: int) -> list[LabelledImage]:
    """Return up to `most` items, taking each mix of classes in turn so that rare ones show."""
    kinds: dict[frozenset[int], list[LabelledImage]] = {}
    for item in items:
        kinds.setdefault(frozenset(item.classes.tolist()), []).append(item)
    turns = zip_longest(*(spread(kinds[kind], most) for kind in sorted(kinds, key=len)))
    return [item for turn in turns for item in turn if item][:most]


def with_boxes(evidence: Evidence, item: LabelledImage, remark: str) -> Picture:
    frame = read_image(evidence.trial.dataset / item.image.file_name)
    detections = evidence.trial.verdicts[item.image.id].detections[:MOST_BOXES]
    truth = _labels(evidence, item)
    found = [_box(f"{d.label} {d.score:.2f}", d.box) for d in detections]
    return _framed(Picture(frame, f"{remark} · {item.image.source}", truth, found))


def with_heat(evidence: Evidence, item: LabelledImage, inspector: Inspector) -> Picture:
    frame = read_image(evidence.trial.dataset / item.image.file_name)
    verdict = evidence.trial.verdicts[item.image.id].verdict
    caption = f"{'Rejected' if verdict == 'reject' else 'Passed'} · {item.image.source}"
    glowing = glow(frame, inspector.heat(frame))
    return _framed(Picture(glowing, caption, _labels(evidence, item)))


def glow(frame: Frame, heat: Floats) -> Frame:
    """Return a frame in grey, coloured by the score at each place."""
    grey = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)
    # The root, or the faint scores that decide an escape would not show.
    level = np.sqrt(heat.clip(0, 1))
    colours = cv2.applyColorMap(cv2.convertScaleAbs(level, alpha=255), cv2.COLORMAP_TURBO)
    opacity = np.minimum(2 * level, HEAT_OPACITY)
    return cv2.blendLinear(colours, cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), opacity, 1 - opacity)


def heat_scale() -> Frame:
    """Return the colours of `glow` as a strip, even in the root of the score."""
    scores = np.linspace(0, 1, THUMBNAIL_PX, dtype=np.float32) ** 2
    return glow(np.full((8, THUMBNAIL_PX), 160, np.uint8), np.tile(scores, (8, 1)))


def _labels(evidence: Evidence, item: LabelledImage) -> list[Box]:
    boxes = zip(item.classes, item.xyxy.tolist(), strict=True)
    return [_box(evidence.truth.classes[index], corners) for index, corners in boxes]


def _box(label: str, corners: Sequence[float]) -> Box:
    x1, y1, x2, y2 = (round(float(side), 1) for side in corners)
    return label, x1, y1, x2, y2


def _framed(picture: Picture) -> Picture:
    """Shrink a picture. From a large one, first cut out its boxes, which would be lost in it."""
    frame, caption = picture.frame, picture.caption
    size_wh, origin = np.array(frame.shape[1::-1]), np.zeros(2, int)
    if subjects := [box[1:] for box in picture.truth or picture.found]:
        least, most = np.min(subjects, axis=0)[:2], np.max(subjects, axis=0)[2:]
        zoom = max(LEAST_CLOSE_UP_PX / size_wh.max(), 1.5 * ((most - least) / size_wh).max())
        if zoom < 1:
            window_wh = np.ceil(zoom * size_wh).astype(int)
            origin = ((least + most - window_wh) / 2).clip(0, size_wh - window_wh).astype(int)
            (x1, y1), (x2, y2) = origin, origin + window_wh
            frame, caption = frame[y1:y2, x1:x2], f"{caption} (a detail)"
    small = shrink(frame)
    scale = small.shape[1] / frame.shape[1]

    def moved(boxes: list[Box]) -> list[Box]:
        return [_box(label, (corners - np.tile(origin, 2)) * scale) for label, *corners in boxes]

    return Picture(small, caption, moved(picture.truth), moved(picture.found))
