"""Turns what label files say into boxes that lie within the picture, telling of each change."""

import math
from collections.abc import Callable

from flawline.data.findings import Kind, LabelError
from flawline.data.labels import Box, Sheet
from flawline.data.source import Source

_ROUNDING_PX = 1.01
_AGREEMENT_PX = 2


def settle_boxes(source: Source, image: str, size_wh: tuple[int, int]) -> list[Box]:
    """Return an image's boxes in pixels. Where several files label it, they must agree."""
    readings: list[tuple[Sheet, list[Box]]] = []
    for sheet in source.sheets.get(image, ()):

        def tell(cause: str, file: str = sheet.file) -> None:
            source.note(Kind.BOX_MENDED, image, f"{cause} ({file})")

        with source.reading(sheet.file):
            _check_size(sheet, image, size_wh)
            boxes = [
                _mend(_in_pixels(b, sheet, size_wh), image, size_wh, tell) for b in sheet.boxes
            ]
            distinct = list(dict.fromkeys(boxes))
            if len(distinct) < len(boxes):
                tell("a box was listed twice; kept once")
            if readings and not agree(readings[0][1], distinct):
                other = readings[0][0].file
                raise LabelError(
                    f"gives {image} other boxes than {other} does; remove the stale one"
                )
            readings.append((sheet, distinct))
    return readings[0][1] if readings else []


def agree(some: list[Box], others: list[Box]) -> bool:
    """Say whether two lists hold the same boxes, but for rounding."""

    def same(a: Box, b: Box) -> bool:
        # A bare number is a class whose name was not given.
        named_alike = a.label.strip().casefold() == b.label.strip().casefold()
        may_be_one_class = named_alike or a.label.isdigit() != b.label.isdigit()
        offset = max(abs(p - q) for p, q in zip(a[1:], b[1:], strict=True))
        return may_be_one_class and offset <= _AGREEMENT_PX

    return all(any(same(a, b) for b in others) for a in some) and all(
        any(same(a, b) for a in some) for b in others
    )


def _check_size(sheet: Sheet, image: str, size_wh: tuple[int, int]) -> None:
    if sheet.boxes and sheet.size_wh and math.dist(sheet.size_wh, size_wh) > 1.5:
        stated, real = ("{:g}×{:g}".format(*size) for size in (sheet.size_wh, size_wh))
        raise LabelError(
            f"was drawn on a picture of {stated}, but {image} is {real} as displayed; "
            "correct the size, and the boxes too if the picture was resized or turned"
        )


def _in_pixels(box: Box, sheet: Sheet, size_wh: tuple[int, int]) -> Box:
    label, x1, y1, x2, y2 = box
    if sheet.units == "fractions":
        width, height = size_wh
        return Box(label, x1 * width, y1 * height, x2 * width, y2 * height)
    if sheet.units == "pixels from 1":
        return Box(label, x1 - (x1 <= x2), y1 - (y1 <= y2), x2 - (x1 > x2), y2 - (y1 > y2))
    return box


def _mend(box: Box, image: str, size_wh: tuple[int, int], tell: Callable[[str], None]) -> Box:
    spans, changes = [], set()
    for start, end, extent in ((box.x1, box.x2, size_wh[0]), (box.y1, box.y2, size_wh[1])):
        if start > end:
            start, end = end, start
            changes.add("had its corners swapped")
        if start > extent or end < 0:
            raise LabelError(f"a {box.label!r} lies wholly outside {image}")
        if max(-start, end - extent) > _ROUNDING_PX:
            changes.add("ran past the edge and was clipped")
        start, end = max(start, 0), min(end, extent)
        if end - start < 0.99:
            start = min(max((start + end - 1) / 2, 0), extent - 1)
            end = start + 1
            changes.add("was widened to 1 px")
        spans.append((round(start, 2), round(end, 2)))
    for change in sorted(changes):
        tell(f"a {box.label} box {change}")
    (x1, x2), (y1, y2) = spans
    return Box(box.label, x1, y1, x2, y2)
