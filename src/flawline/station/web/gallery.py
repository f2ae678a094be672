"""The latest frames and the latest rejects. They are drawn only when someone looks."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from flawline.core.errors import ImageError
from flawline.core.images import Frame, read_image, to_8_bits
from flawline.reports.page import thumbnail
from flawline.runtime.bundle import Manifest
from flawline.runtime.drawing import draw_verdict
from flawline.runtime.verdict import Verdict
from flawline.station.status import Model

SHOWN = 4


@dataclass
class Exhibit:
    number: int
    frame: Frame | Path | None
    verdict: Verdict
    manifest: Manifest

    @cached_property
    def shown(self) -> dict[str, Any]:
        names = ("source", "verdict", "reason", "time", "latency_ms")
        facts = {name: getattr(self.verdict, name) for name in names}
        return {"number": self.number, **facts, "picture": self._picture()}

    def _picture(self) -> str | None:
        with suppress(ImageError):
            frame = read_image(self.frame) if isinstance(self.frame, Path) else self.frame
            if frame is not None:
                frame = to_8_bits(frame, self.manifest.white_level)
                return thumbnail(draw_verdict(frame, self.verdict, self.manifest.good_classes))
        return None


class Gallery:
    def __init__(self) -> None:
        self._numbers = count(1)
        self._latest: deque[Exhibit] = deque(maxlen=SHOWN)
        self._rejects: deque[Exhibit] = deque(maxlen=SHOWN)

    def add(self, frame: Frame | Path | None, verdict: Verdict, model: Model) -> None:
        exhibit = Exhibit(next(self._numbers), frame, verdict, model.inspector.manifest)
        self._latest.appendleft(exhibit)
        if verdict.verdict == "reject":
            self._rejects.appendleft(exhibit)

    def rows(self) -> dict[str, list[dict[str, Any]]]:
        """Pictures go with their verdicts, since a fast line's are gone before a second request."""
        rows = {"latest": self._latest.copy(), "rejects": self._rejects.copy()}
        return {name: [exhibit.shown for exhibit in row] for name, row in rows.items()}
