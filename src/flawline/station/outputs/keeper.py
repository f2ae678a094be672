"""Keeps a capped sample of frames for people to label: uncertain ones, rejects, a few at random."""

import random
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from flawline.core.errors import ImageError
from flawline.core.images import encode_image, read_image
from flawline.fleet.uploads import Why, kept_files
from flawline.runtime.bundle import Manifest
from flawline.station.chore import Chore
from flawline.station.outputs.base import Output, Result
from flawline.station.spool import Spool
from flawline.station.status import Faults

SHARES: dict[Why, float] = {"uncertain": 0.4, "reject": 0.4, "random": 0.2}
RANDOM_CHANCE = 0.05
NEAR = 0.5
"""A score is uncertain within this share of the way from its threshold to 0, or to 1."""
WRITE_S = 0.25
"""One frame is encoded at a time, this far apart, so that a burst takes no core from the line."""
MOST_BYTES_IN_MEMORY = 100_000_000


def is_uncertain(peaks: Sequence[float], manifest: Manifest) -> bool:
    """Whether the score that decided the verdict lies near its threshold."""
    scores = list(zip(manifest.classes, peaks, strict=True))
    defect = max((s for name, s in scores if name not in manifest.good_classes), default=0)
    good = max((s for name, s in scores if name in manifest.good_classes), default=0)
    limit, confirm = manifest.thresholds.defect, manifest.thresholds.confirm
    if defect >= limit * (1 - NEAR):
        return defect <= limit + (1 - limit) * NEAR
    return confirm is not None and good <= confirm + (1 - confirm) * NEAR / 2


class Keeper(Chore, Output):
    """Each kind has its own allowance, which fills at an even pace and holds an hour's worth."""

    closing_s = 30.0

    def __init__(self, shelves: Sequence[Spool], per_hour: int, faults: Faults) -> None:
        super().__init__("kept frames", faults, WRITE_S)
        self._shelves = shelves
        self._cost_s = {why: min(3600 / (per_hour * share), 3600) for why, share in SHARES.items()}
        self._empty_at = dict.fromkeys(SHARES, monotonic() - 3600)
        self._chosen: deque[tuple[Result, Why]] = deque()

    def offer(self, result: Result) -> None:
        now = monotonic()
        if result.frame is None or not (why := self._why(result, now)):
            return
        if len(self._chosen) * getattr(result.frame, "nbytes", 0) < MOST_BYTES_IN_MEMORY:
            self._empty_at[why] = max(self._empty_at[why], now - 3600) + self._cost_s[why]
            self._chosen.append((result, why))

    def _why(self, result: Result, now: float) -> Why | None:
        allowed = {
            why for why, cost_s in self._cost_s.items() if now - self._empty_at[why] >= cost_s
        }
        # First, so that these are a fair sample of all frames.
        if "random" in allowed and random.random() < RANDOM_CHANCE:
            return "random"
        peaks = result.verdict.signals.get("peaks")
        if not isinstance(peaks, list):  # the model never saw it, so there is nothing to learn
            return None
        if "uncertain" in allowed and is_uncertain(peaks, result.model.inspector.manifest):
            return "uncertain"
        return "reject" if "reject" in allowed and result.verdict.verdict == "reject" else None

    def work(self) -> None:
        if self._chosen:
            result, why = self._chosen.popleft()
            with suppress(ImageError):  # its verdict has said why
                self._keep(result, why)

    def finish(self) -> None:
        while self._chosen:
            self.work()

    def _keep(self, result: Result, why: Why) -> None:
        frame = read_image(result.frame) if isinstance(result.frame, Path) else result.frame
        assert frame is not None
        for name, content in kept_files(result.line, why, encode_image(frame, ".png")).items():
            for shelf in self._shelves:
                shelf.put(name, content)
