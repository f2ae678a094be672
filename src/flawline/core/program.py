"""What the command line and a Kubeflow task have in common as programs."""

import atexit
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flawline.core.errors import FlawlineError

NEW_OBJECTS_BETWEEN_COLLECTIONS = 100_000
STOP_AGAIN_S = 0.05


@contextmanager
def plain_faults() -> Iterator[None]:
    """End on bad input with one message, and exit code 2."""
    try:
        yield
    except (FlawlineError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def stop_on_sigterm() -> None:
    """Treat SIGTERM as Ctrl-C, and lose neither: Python drops one that lands in a finaliser."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    def stop_again(dropped: sys.UnraisableHookArgs) -> None:
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(STOP_AGAIN_S, signal.raise_signal, [signal.SIGTERM]).start()
        else:
            sys.__unraisablehook__(dropped)

    sys.unraisablehook = stop_again


def collect_garbage_seldom() -> None:
    """Save a fifth of a short command's time.

    The libraries make a million objects that all stay, and Python would search them again and
    again, and once more at the end.
    """
    gc.set_threshold(NEW_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(_skip_last_collection)


def _skip_last_collection() -> None:
    # Triton, which torch's optimisers load, would print a page about objects that were never freed.
    if "triton" not in sys.modules:
        gc.freeze()
