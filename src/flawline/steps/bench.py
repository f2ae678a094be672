"""Times an `Inspector` on this machine, on the bundle's own frames."""

from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from time import perf_counter

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from flawline.core.images import decode_image
from flawline.runtime.inspector import SHORT_STREAM, Inspector
from flawline.runtime.verdict import Verdict

WARM_UP_FRAMES = LEAST_FRAMES = 10


class Speed(BaseModel):
    engine: str
    frames: int
    frames_per_second: float
    latency_ms: dict[str, float]
    streamed_per_second: float
    """With several frames under way at once."""

    def summary(self) -> str:
        latencies = ", ".join(f"{name} {ms:.2f} ms" for name, ms in self.latency_ms.items())
        return (
            f"On {self.engine}: {self.frames_per_second:,.0f} frames a second one at a time, with"
            f" latency {latencies}; {self.streamed_per_second:,.0f} a second as a stream"
        )


def bench(bundle: Path, seconds: float, threads: int | None = None) -> Speed:
    """Measure from decoded frame to verdict, half of the time each way."""
    inspector = Inspector.load(bundle, threads)
    files = inspector.bundle.files
    frames = cycle([decode_image(files[golden.file]) for golden in inspector.manifest.golden])
    times_ms = _gaps_ms(map(inspector.inspect, frames), WARM_UP_FRAMES, seconds / 2)
    stream = inspector.stream((None, frame) for frame in frames)
    streamed_ms = _gaps_ms(stream, SHORT_STREAM + WARM_UP_FRAMES, seconds / 2)
    return Speed(
        engine=inspector.engine,
        frames=len(times_ms),
        frames_per_second=round(1000 / times_ms.mean(), 1),
        latency_ms={f"p{p}": round(np.percentile(times_ms, p), 3) for p in (50, 95, 99)},
        streamed_per_second=round(1000 / streamed_ms.mean(), 1),
    )


def _gaps_ms(verdicts: Iterator[Verdict], warm_up: int, seconds: float) -> NDArray[np.float64]:
    marks = []
    for _ in islice(verdicts, warm_up, None):
        marks.append(perf_counter())
        if len(marks) > LEAST_FRAMES and marks[-1] - marks[0] >= seconds:
            break
    return 1000 * np.diff(marks)
