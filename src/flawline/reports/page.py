"""Renders a report as one HTML file that needs no network."""

import base64
from pathlib import Path
from typing import Any

import cv2
from jinja2 import Environment, PackageLoader, StrictUndefined

from flawline.core.images import Frame, encode_image

THUMBNAIL_PX = 360


def write_report(folder: Path, template: str, **values: Any) -> None:
    """Write `report.html`. Every value is escaped, so users' text stays text."""
    pages = Environment(
        loader=PackageLoader("flawline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"percent": percent, "thumbnail": thumbnail}
    page = pages.get_template(f"{template}.html").render(**values)
    (folder / "report.html").write_text(page, encoding="utf-8")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def shrink(frame: Frame) -> Frame:
    height, width = frame.shape[:2]
    scale = min(1, THUMBNAIL_PX / max(height, width))
    size_wh = (max(1, round(width * scale)), max(1, round(height * scale)))
    return cv2.resize(frame, size_wh, interpolation=cv2.INTER_AREA)


def thumbnail(frame: Frame) -> str:
    """Return a small copy of a frame as a data address."""
    jpeg = encode_image(shrink(frame), ".jpg", cv2.IMWRITE_JPEG_QUALITY, 85)
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
