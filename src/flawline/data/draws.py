"""Gives each group the fixed number in [0, 1) that decides its side of a split.

A group draws from its name. A part with several frames is named after one of them, though, and a
new frame may take that one's place. So where it can, such a part draws from what the paths of all
its frames share: a part number, or the leading digits of a counter or time.
"""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from flawline.core.records import short_hash
from flawline.data import paths
from flawline.data.examples import Example

_COUNTER = re.compile(r"[0-9]+(?:[-_.: t][0-9]+)*")
"""A number, or a date and time with its separators."""
_MARGIN = 3
"""Digits are dropped until they could hold the spread of a part's counters this many times."""
_MOST_SHARING = 5
"""A key that more parts than this share would tie too much of the split together."""


def draw_numbers(groups: Sequence[Sequence[Example]]) -> dict[str, float]:
    """Return each group's draw, by the group's name."""
    keys = {frames[0].group: _keys(frames) for frames in groups}
    uses = Counter(key for own in keys.values() for key in own)
    return {
        name: _draw(next((key for key in own if uses[key] <= _MOST_SHARING), name))
        for name, own in keys.items()
    }


def _draw(key: str) -> float:
    return int(short_hash(key.encode()), 16) / 16**16


def _keys(frames: Sequence[Example]) -> list[str]:
    is_batch = frames[0].group != frames[0].part
    if is_batch or len(frames) == 1:
        return []
    files = [frame.source for frame in frames]
    return [key for key in (_shared_words(files), *_leading_digits(files)) if key]


def _shared_words(files: Sequence[str]) -> str:
    """Return the words with a digit that all paths hold: `p12` of `p12_1.png` and `p12_2.png`."""
    first, *others = (re.findall(r"[^\W_]+", file) for file in files)
    shared = set(first).intersection(*others)
    return " ".join(word for word in first if word in shared and re.search("[0-9]", word))


def _leading_digits(files: Sequence[str]) -> list[str]:
    """Return `3xxx` and `37xx` for files whose largest numbers run from 3667 to 3790."""
    written = [_COUNTER.findall(paths.stem(file)) for file in files]
    if not all(written):
        return []
    counters = [max(int(re.sub("[^0-9]", "", number)) for number in own) for own in written]
    spread = max(counters) - min(counters)
    dropped = len(str(_MARGIN * spread))
    return [f"{median_low(counters) // 10**n}{'x' * n}" for n in (dropped, dropped - 1)]
