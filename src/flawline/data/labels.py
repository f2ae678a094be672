"""Labels as every format's reader hands them over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

from flawline.core.dataset import SplitName
from flawline.data.findings import LabelError

Units = Literal["pixels", "pixels from 1", "fractions"]


class Box(NamedTuple):
    label: str
    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def around(cls, label: str, outline_xy: Sequence[float]) -> Self:
        """Return the box that encloses the points x, y, x, y, ..."""
        if not outline_xy or len(outline_xy) % 2:
            raise LabelError(f"the outline of a {label!r} is not a list of x, y pairs")
        xs, ys = outline_xy[::2], outline_xy[1::2]
        return cls(label, min(xs), min(ys), max(xs), max(ys))

    @classmethod
    def centred(cls, label: str, x: float, y: float, width: float, height: float) -> Self:
        return cls(label, x - width / 2, y - height / 2, x + width / 2, y + height / 2)


@dataclass(frozen=True, slots=True)
class Sheet:
    """What one label file says about one image. With no box, it vouches for a good part."""

    file: str
    boxes: list[Box]
    units: Units = "pixels"
    size_wh: tuple[float, float] | None = None
    """The size that the labelling program saw, if it says."""
    split: SplitName | None = None
    model_boxes: int = 0
    """How many of the boxes a model drew, and no person changed."""


def number(value: Any, what: str) -> float:
    try:
        if not isinstance(value, bool) and math.isfinite(parsed := float(value)):
            return parsed
    except TypeError, ValueError, OverflowError:
        pass
    if value is None:
        raise LabelError(f"{what} is missing")
    hint = " (write decimals with a point)" if "," in str(value) else ""
    raise LabelError(f"{what} is {value!r:.40}, not a number{hint}")


def class_name(value: Any, of: str) -> str:
    if isinstance(value, dict | list | None) or not str(value).strip():
        raise LabelError(f"expected a class name for {of}, found {value!r:.40}")
    return str(value)


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Return the size in a label file. Exporters that do not know it write 0 or nothing."""
    try:
        size_wh = number(width, "width"), number(height, "height")
    except LabelError:
        return None
    return size_wh if min(size_wh) > 0 else None
