"""Progress and notes, on stderr, so that stdout holds results alone."""

import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, doing: str, **options: Any) -> tqdm[Any]:
    """Return a bar that appears after two seconds, and is sparing when stderr is a log."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=doing, delay=2, mininterval=interval, maxinterval=60, **options)


@contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Say what a block is doing if it takes over a second, for work that cannot be counted."""
    timer = threading.Timer(1, note, [f"{doing}..."])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
