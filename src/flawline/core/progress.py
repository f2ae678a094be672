"""Progress and notes, on stderr, so that stdout holds results alone."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, doing: str, **options: Any) -> "tqdm[Any]":
    """Return a bar that appears after two seconds, and is sparing when stderr is a log."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=doing, delay=2, mininterval=interval, maxinterval=60, **options)


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
