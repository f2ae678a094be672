"""Times `Inspector.inspect` on this machine, one frame at a time, on the bundle's own frames."""

from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
from pydantic import BaseModel

from flawline.core.images import decode_image
from flawline.runtime.inspector import Inspector

WARM_UP_FRAMES = 10


class Speed(BaseModel):
    frames: int
    frames_per_second: float
    latency_ms: dict[str, float]

    def summary(self) -> str:
        latencies = ", ".join(f"{name} {ms:.2f} ms" for name, ms in self.latency_ms.items())
        return f"{self.frames_per_second:,.0f} frames a second; latency {latencies}"


def bench(bundle: Path, seconds: float, threads: int | None = None) -> Speed:
    """Measure from decoded frame to verdict, for at least one frame."""
    inspector = Inspector.load(bundle, threads)
    files = inspector.bundle.files
    frames = cycle([decode_image(files[golden.file]) for golden in inspector.manifest.golden])
    for frame in islice(frames, WARM_UP_FRAMES):
        inspector.inspect(frame)
    marks = [perf_counter()]
    while len(marks) == 1 or marks[-1] - marks[0] < seconds:
        inspector.inspect(next(frames))
        marks.append(perf_counter())
    times_ms = 1000 * np.diff(marks)
    return Speed(
        frames=len(times_ms),
        frames_per_second=round(1000 / times_ms.mean(), 1),
        latency_ms={f"p{p}": round(np.percentile(times_ms, p), 3) for p in (50, 95, 99)},
    )
