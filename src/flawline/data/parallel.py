"""Work on many files at once."""

from collections.abc import Callable, Sequence
from contextlib import closing

from joblib import Parallel, delayed

from flawline.core.cores import usable_cores
from flawline.core.progress import progress

_MOST_WORKERS = 8
# Threads queue for the interpreter between their calls of OpenCV, but processes are slow to start.
LEAST_FOR_PROCESSES = 3000


def map_on_cores[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> list[Result]:
    """Return each item's result in order.

    `work` may be sent to another process: keep it small, and its paths absolute.
    """
    many = len(items) >= LEAST_FOR_PROCESSES
    workers = Parallel(
        min(usable_cores(), _MOST_WORKERS),
        "loky" if many else "threading",
        return_as="generator",
        batch_size=256 if many else 4,
        max_nbytes=None,
    )
    with closing(workers(map(delayed(work), items))) as results:
        return list(progress(results, doing, total=len(items), unit="image"))
