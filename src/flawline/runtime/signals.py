"""The few numbers about each frame that the drift monitor needs.

Those about the picture come from a few thousand of the frame's own pixels, so they cost the same
for any frame and keep their meaning from one model to the next. Arrays of bytes are in Base64.
"""

from base64 import b64encode

import cv2
import numpy as np

from flawline.core.boxes import Floats
from flawline.core.images import Frame

Signals = dict[str, float | list[float] | str]

LAYOUT_WH = (8, 4)
_THUMBNAIL_WH = (64, 32)
_ROWS, _COLUMNS = 12, 16
_NEAR_PX, _FAR_PX = 3, 14
# Square roots times this fit activations up to 40 into a byte, most finely where most lie.
_EMBEDDING_GAIN = 40


def measure(frame: Frame, peaks: Floats | None, embedding: Floats | None) -> Signals:
    """`frame` has 8 bits, and `peaks` has each class's best score.

    The last two are None for a blank frame, and `embedding` also for a bundle without one.
    """
    height, width = frame.shape[:2]
    signals = _tones(cv2.resize(frame, _THUMBNAIL_WH, interpolation=cv2.INTER_NEAREST))
    if min(height, width) > _FAR_PX:
        gap = height // _ROWS
        along = cv2.transpose(_grey(frame[gap // 2 :: gap]))
        down = _grey(cv2.resize(frame, (_COLUMNS, height), interpolation=cv2.INTER_NEAREST))
        signals["sharpness"] = [_sharpness(along), _sharpness(down)]
        signals["noise"] = round(cv2.norm(along[1:], along[:-1], cv2.NORM_L1) / along.size, 2)
    if peaks is not None:
        signals["peaks"] = [round(peak, 3) for peak in peaks.tolist()]
    if embedding is not None:
        roots = np.sqrt(np.abs(embedding))
        signals["embedding"] = _text(cv2.convertScaleAbs(roots, alpha=_EMBEDDING_GAIN))
    return signals


def _grey(pixels: Frame) -> Frame:
    return pixels if pixels.shape[2:] in ((), (1,)) else cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)


def _text(values: Frame) -> str:
    return b64encode(values.tobytes()).decode()


def _tones(thumbnail: Frame) -> Signals:
    """Describe the bright and the dark side of a picture: on most lines, part and background."""
    grey = _grey(thumbnail)
    mean, spread = cv2.meanStdDev(grey)
    _, bright = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)
    moments = cv2.moments(bright)
    count = moments["m00"] or 1
    channels = 1 if thumbnail.ndim == 2 else 3
    width, height = _THUMBNAIL_WH
    return {
        "exposure": round(mean.item()),
        "contrast": round(spread.item()),
        "bright": list(map(round, cv2.mean(thumbnail, bright)[:channels])),
        "dark": list(map(round, cv2.mean(thumbnail, 1 - bright)[:channels])),
        "area": round(count / grey.size, 3),
        "centre": [
            round(moments["m10"] / count / width, 3),
            round(moments["m01"] / count / height, 3),
        ],
        "layout": _text(cv2.resize(grey, LAYOUT_WH, interpolation=cv2.INTER_AREA)),
    }


def _sharpness(columns: Frame) -> float:
    """Return how much of the change down the columns comes within a few pixels, from 0 to 1.

    Noise adds the same to the squared difference at any distance, so it cancels, as gain does.
    """
    length = len(columns) - _FAR_PX
    start = columns[:length]
    beside, near, far = (
        cv2.norm(start, columns[step : step + length], cv2.NORM_L2SQR)
        for step in (1, _NEAR_PX, _FAR_PX)
    )
    return round(min(max(near - beside, 0) / max(far - beside, 1), 1), 3)
