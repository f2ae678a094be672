"""Work on many files at once. Decoders and hashes release the GIL, so threads use every core."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from flawline.core.cores import usable_cores
from flawline.core.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 16
_BATCH = 512


def map_on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], doing: str
) -> Iterator[Result]:
    """Yield each item's result in order. Batches bound the memory that waiting results take."""
    with (
        ThreadPoolExecutor(min(usable_cores(), _MOST_THREADS)) as pool,
        progress(None, doing, total=len(items), unit="image") as bar,
    ):
        for start in range(0, len(items), _BATCH):
            for result in pool.map(work, items[start : start + _BATCH]):
                bar.update()
                yield result
