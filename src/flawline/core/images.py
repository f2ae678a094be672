"""The one way in which preparation, training, evaluation and inspection load a picture."""

import io
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import Base

from flawline.core.errors import ImageError

Frame = NDArray[Any]
"""H×W grey or H×W×3 BGR. 8 bits deep, or 16 before `to_8_bits`."""

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}
)
MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM")
_JPEG_END = b"\xff\xd9"


def visible_files(folder: Path) -> Iterator[Path]:
    """Yield the files below a folder in a fixed order, without what desktops leave behind."""
    return (folder / name for name in visible_names(folder))


def visible_names(folder: Path) -> Iterator[str]:
    """Yield the same files as paths below the folder, with `/`."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=_raise, followlinks=True):
        # Linked folders are followed, but each only once, or a loop would never end.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f != "__MACOSX")
        above = "".join(f"{step}/" for step in Path(parent).relative_to(folder).parts)
        yield from (above + name for name in sorted(files) if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise error


def read_image(path: Path, *, grey: bool = False) -> Frame:
    """Return the picture as displayed (EXIF turn applied), at its own depth, without alpha.

    With `grey`, colour is dropped, which saves a third of the work for a JPEG.
    """
    try:
        return decode_image(path.read_bytes(), grey=grey)
    except OSError as error:
        raise ImageError(f"{path}: {error.strerror}") from error
    except ImageError as error:
        raise ImageError(f"{path}: {error}") from error


def decode_image(content: bytes, *, grey: bool = False) -> Frame:
    """Decode a file's bytes as `read_image` does."""
    frame = _decode(content, grey)
    return to_grey(frame) if grey else frame


def to_grey(frame: Frame) -> Frame:
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) if frame.ndim == 3 else frame


def _decode(content: bytes, skip_colour: bool) -> Frame:
    # Pillow, because it raises on a file cut short, where OpenCV fills the rest with grey.
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(io.BytesIO(content), formats=_FORMATS)
        if picture.width * picture.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        deep_colour = picture.mode in ("RGB", "RGBA") and ";16" in str(picture.tile)
        if (frame := _decode_plain_jpeg(picture, content, skip_colour)) is not None:
            return frame
        ImageOps.exif_transpose(picture, in_place=True)
    except Image.DecompressionBombError as error:
        raise ImageError(f"larger than the limit of {MAX_PIXELS:,} pixels") from error
    # Once Ultralytics is imported, its wrapper of `Image.open` fails for want of a HEIF plugin.
    except (UnidentifiedImageError, ImportError) as error:
        raise ImageError("not a JPEG, PNG, BMP, TIFF, WebP or PNM picture") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise ImageError(f"cannot be decoded ({error})") from error
    if deep_colour:  # Pillow would keep only the high byte
        flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
        return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), flags))
    if picture.mode == "F":
        raise ImageError("floating-point pixels have no fixed white; save it with 8 to 16 bits")
    if picture.mode.startswith("I"):
        return np.asarray(picture).clip(0, 65535).astype(np.uint16)
    if picture.mode in ("1", "L", "LA"):
        return np.asarray(picture if picture.mode == "L" else picture.convert("L"))
    rgb = picture if picture.mode == "RGB" else picture.convert("RGBA").convert("RGB")
    return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)


def _decode_plain_jpeg(picture: Image.Image, content: bytes, skip_colour: bool) -> Frame | None:
    """Decode a whole and upright JPEG with OpenCV, which gives the same pixels in half the time."""
    whole = picture.format == "JPEG" and content.endswith(_JPEG_END)
    if not whole or picture.mode == "CMYK" or picture.getexif().get(Base.Orientation, 1) != 1:
        return None
    mode = cv2.IMREAD_GRAYSCALE if skip_colour or picture.mode == "L" else cv2.IMREAD_COLOR
    return cv2.imdecode(np.frombuffer(content, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)


def to_8_bits(frame: Frame, white_level: int | None) -> Frame:
    """Map a deep frame's 0..white_level to 0..255. An 8-bit frame is returned as it is."""
    if frame.dtype == np.uint8:
        return frame
    if frame.dtype != np.uint16:
        raise ImageError(f"pixels are {frame.dtype}, not uint8 or uint16")
    if white_level is None:
        raise ImageError("the frame has 16 bits, but the model was trained on 8-bit images")
    return cv2.convertScaleAbs(frame, alpha=255 / white_level)


def encode_image(frame: Frame, suffix: str, *options: int) -> bytes:
    """Return a frame in the format that the suffix names; `options` are OpenCV's."""
    return cv2.imencode(suffix, frame, options)[1].tobytes()


def write_image(path: Path, frame: Frame, *options: int) -> None:
    path.write_bytes(encode_image(frame, path.suffix, *options))
