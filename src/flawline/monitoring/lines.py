"""Verdict lines, and the table of frames that many of them make."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from enum import IntEnum
from functools import lru_cache
from math import nan
from struct import Struct
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from flawline.runtime.signals import LAYOUT_WH
from flawline.runtime.verdict import DEFECT, UNCONFIRMED

CELLS = LAYOUT_WH[0] * LAYOUT_WH[1]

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


class Heading(msgspec.Struct, gc=False, kw_only=True):
    """Enough of a line to say whether the rest is needed, and far quicker to read."""

    verdict: Literal["pass", "reject"]
    bundle: str
    time: datetime
    format: int = 1
    station: str | None = None
    sequence: Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)] = 0


class Line(Heading, kw_only=True):
    reason: str = ""
    source: str | None = None
    detections: tuple[Found, ...] = ()
    signals: Measured = msgspec.field(default_factory=Measured)


parse_heading = msgspec.json.Decoder(Heading).decode
parse_line = msgspec.json.Decoder(Line).decode
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)

Frames = NDArray[Any]
"""A row of `FRAME` for each frame. A signal that its line lacks is NaN."""

_NUMBERS = np.dtype(
    [
        ("time", "f8"),
        ("sequence", "i8"),
        ("exposure", "f4"),
        ("contrast", "f4"),
        ("bright", "f4", 3),
        ("dark", "f4", 3),
        ("area", "f4"),
        ("centre", "f4", 2),
        ("sharpness", "f4", 2),
        ("noise", "f4"),
        ("best_two", "f4", 2),
        ("layout", f"S{CELLS}"),
    ]
)
# NumPy takes several times as long to make rows from tuples.
_pack = Struct(f"=dq16f{CELLS}s").pack
FRAME = np.dtype(
    [
        *_NUMBERS.descr,
        ("outcome", "u1"),
        *((name, "O") for name in ("defect", "bundle", "embedding", "line")),
    ]
)


def to_frames(lines: Sequence[Line]) -> Frames:
    frames = np.zeros(len(lines), FRAME)
    numbers = np.frombuffer(b"".join(map(_numbers, lines)), _NUMBERS)
    frames[list(_NUMBERS.names or ())] = numbers
    words = [_read_reason(line.verdict, line.reason) for line in lines]
    frames["outcome"] = [outcome for outcome, _ in words]
    frames["defect"] = [defect for _, defect in words]
    frames["bundle"] = [sys.intern(line.bundle) for line in lines]
    frames["embedding"] = [line.signals.embedding for line in lines]
    # Only a line of `flawline inspect` is held whole, since its `source` may still be on disk.
    frames["line"] = [None if line.station else line for line in lines]
    return frames


def seconds(time: datetime) -> float:
    """Return a POSIX time; one without a zone is in UTC."""
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def moment(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def _numbers(line: Line) -> bytes:
    signals = line.signals
    second, best = sorted((0, 0, *signals.peaks))[-2:]
    return _pack(
        seconds(line.time),
        line.sequence,
        signals.exposure,
        signals.contrast,
        *(signals.bright * 3)[:3],
        *(signals.dark * 3)[:3],
        signals.area,
        *signals.centre,
        *signals.sharpness,
        signals.noise,
        min(best, 1),
        min(second, 1),
        signals.layout,
    )


@lru_cache(maxsize=1000)
def _read_reason(verdict: str, reason: str) -> tuple[int, str]:
    """Return the outcome, and the defect that scored best if there is one."""
    if verdict == "pass":
        return Outcome.PASS.value, ""
    if reason.startswith(DEFECT):
        return Outcome.DEFECT.value, reason.removeprefix(DEFECT).split(", ")[0]
    return (Outcome.UNCONFIRMED if reason == UNCONFIRMED else Outcome.UNJUDGED).value, ""
