"""What the command line and a Kubeflow task have in common as programs."""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from flawline.core.errors import FlawlineError

NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def plain_faults() -> Iterator[None]:
    """End on bad input with one message, and exit code 2."""
    try:
        yield
    except (FlawlineError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def collect_garbage_seldom() -> None:
    """Save a fifth of a short command's time.

    The libraries make a million objects that all stay, and Python would search them again and
    again, and once more at the end.
    """
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
