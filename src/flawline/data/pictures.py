"""Looks at each image once, and stores it in the dataset with 8 bits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from flawline.core.errors import ImageError
from flawline.core.images import Frame, decode_image, read_image, to_8_bits, write_image
from flawline.core.records import short_hash
from flawline.data import paths
from flawline.data.likeness import Fingerprint

IMAGES_FOLDER = "images"
_GREY_SPREAD = 2
"""Compression can pull the channels of a grey picture this far apart."""


@dataclass(frozen=True, slots=True)
class Picture:
    file_name: str
    """Below the dataset's folder."""
    hash: str
    size_wh: tuple[int, int]
    colour: bool
    """True if it, or the first picture of its source, has real colour."""
    fingerprint: Fingerprint
    deep_peak: int | None
    """The brightest value of a picture with more than 8 bits."""


def is_in_colour(file: Path) -> bool:
    try:
        return _has_colour(read_image(file))
    except ImageError:
        return False


def store(file: Path, shown: str, dataset: Path, in_colour: bool) -> Picture:
    """Check and copy an image that is known to the user as `shown`. Raises `ImageError`.

    Once its source is known to be `in_colour`, a JPEG's colours need not be decoded.
    """
    try:
        content = file.read_bytes()
    except OSError as error:
        raise ImageError(str(error.strerror)) from error
    # Other formats save nothing by it, and a deep picture's peak needs every channel.
    frame = decode_image(content, grey=in_colour and paths.is_jpeg(shown))
    # A name that is safe on any system, and the same whatever else the dataset holds.
    readable = re.sub(r"[^a-z0-9]+", "-", paths.stem(shown))[-40:].strip("-") or "image"
    file_name = f"{IMAGES_FOLDER}/{readable}-{short_hash(shown.encode())}{paths.suffix(shown)}"
    (dataset / file_name).write_bytes(content)
    return Picture(
        file_name,
        short_hash(content),
        (frame.shape[1], frame.shape[0]),
        in_colour or _has_colour(frame),
        Fingerprint.of(frame),
        None if frame.dtype == np.uint8 else int(frame.max()),
    )


def white_level_of(pictures: Sequence[Picture]) -> int | None:
    """Return the top of the fewest bits that hold every deep picture: 4,095 for a 12-bit camera."""
    peaks = [picture.deep_peak for picture in pictures if picture.deep_peak is not None]
    return 2 ** max(max(peaks).bit_length(), 8) - 1 if peaks else None


def reduce_to_8_bits(picture: Picture, dataset: Path, white_level: int | None) -> Picture:
    """Replace a stored deep picture, now that the whole dataset's white is known."""
    deep = dataset / picture.file_name
    frame = to_8_bits(read_image(deep), white_level)
    deep.unlink()
    write_image(deep.with_suffix(".png"), frame)
    return replace(picture, file_name=f"{IMAGES_FOLDER}/{deep.stem}.png")


def _has_colour(frame: Frame) -> bool:
    if frame.ndim == 2:
        return False
    blue, green, red = cv2.split(frame)
    return max(cv2.norm(green, other, cv2.NORM_INF) for other in (blue, red)) > _GREY_SPREAD
