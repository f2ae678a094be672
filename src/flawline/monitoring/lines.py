"""Verdict lines, and the table of frames that many of them make."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import IntEnum
from math import nan
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from flawline.runtime.signals import LAYOUT_WH

CELLS = LAYOUT_WH[0] * LAYOUT_WH[1]
DEFECT_REASON, UNCONFIRMED_REASON = "defect: ", "no good part confirmed"

_Level = Annotated[float, msgspec.Meta(ge=0, le=255)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Colour = Annotated[tuple[_Level, ...], msgspec.Meta(min_length=1, max_length=3)]


class Outcome(IntEnum):
    PASS = 0
    DEFECT = 1
    UNCONFIRMED = 2
    UNJUDGED = 3


class Found(msgspec.Struct, gc=False):
    label: str
    score: float
    box: tuple[float, float, float, float]


class Measured(msgspec.Struct, gc=False):
    """What `runtime.signals.measure` gave; any of it may be missing."""

    exposure: _Level = nan
    contrast: _Level = nan
    bright: _Colour = (nan,)
    dark: _Colour = (nan,)
    area: _Share = nan
    centre: tuple[_Share, _Share] = (nan, nan)
    sharpness: tuple[_Share, _Share] = (nan, nan)
    noise: _Level = nan
    layout: Annotated[bytes, msgspec.Meta(max_length=CELLS)] = b""
    peaks: tuple[float, ...] = ()
    embedding: bytes = b""


class Line(msgspec.Struct, gc=False):
    verdict: Literal["pass", "reject"]
    reason: str
    bundle: str
    time: datetime
    format: int = 1
    source: str | None = None
    detections: tuple[Found, ...] = ()
    station: str | None = None
    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0
    signals: Measured = msgspec.field(default_factory=Measured)


parse_line = msgspec.json.Decoder(Line).decode

Frames = NDArray[Any]
"""A row of `FRAME` for each frame. A signal that its line lacks is NaN."""

FRAME = np.dtype(
    [
        ("time", "f8"),
        ("sequence", "i8"),
        ("bundle", "O"),
        ("outcome", "u1"),
        ("defect", "O"),
        ("exposure", "f4"),
        ("contrast", "f4"),
        ("bright", "f4", 3),
        ("dark", "f4", 3),
        ("area", "f4"),
        ("centre", "f4", 2),
        ("sharpness", "f4", 2),
        ("noise", "f4"),
        ("layout", f"S{CELLS}"),
        ("best_two", "f4", 2),
        ("embedding", "O"),
        # Only for lines of `flawline inspect`, whose `source` may still be on disk.
        ("line", "O"),
    ]
)


def to_frames(lines: Sequence[Line]) -> Frames:
    return np.array([_row(line) for line in lines], FRAME)


def seconds(time: datetime) -> float:
    """Return a POSIX time; one without a zone is in UTC."""
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _row(line: Line) -> tuple[Any, ...]:
    signals, outcome, defect = line.signals, Outcome.PASS, ""
    if line.verdict == "reject":
        outcome = Outcome.UNCONFIRMED if line.reason == UNCONFIRMED_REASON else Outcome.UNJUDGED
        if line.reason.startswith(DEFECT_REASON):
            outcome, defect = Outcome.DEFECT, line.reason[len(DEFECT_REASON) :].split(", ")[0]
    return (
        seconds(line.time),
        line.sequence,
        sys.intern(line.bundle),
        outcome,
        sys.intern(defect),
        signals.exposure,
        signals.contrast,
        (signals.bright * 3)[:3],
        (signals.dark * 3)[:3],
        signals.area,
        signals.centre,
        signals.sharpness,
        signals.noise,
        signals.layout,
        (*sorted(signals.peaks, reverse=True), 0, 0)[:2],
        signals.embedding,
        None if line.station else line,
    )
