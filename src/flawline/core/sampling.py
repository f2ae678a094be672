"""Picking a few items that stand for many."""

from collections.abc import Sequence


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """Return up to `most` items, evenly spaced."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]
