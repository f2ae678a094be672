"""Which engine runs a bundle on this machine: the fastest that gives the golden frames' scores."""

import time
from collections.abc import Sequence
from typing import Literal

import numpy as np

from flawline.core.errors import BundleError, FlawlineError
from flawline.core.images import Frame, decode_image
from flawline.runtime.bundle import MODEL, Bundle
from flawline.runtime.engine import (
    Engine,
    EngineName,
    best_scores,
    installed_engines,
    start_engine,
)

EngineChoice = EngineName | Literal["auto"]
# Integer kernels round differently from one processor to the next.
GOLDEN_TOLERANCE = {"fp32": 0.01, "int8": 0.1}
ROUNDS, VIEWS_PER_ROUND = 3, 8


def choose_engine(
    bundle: Bundle, choice: EngineChoice, threads: int | None, parallel: bool
) -> Engine:
    """Return the engine, or raise `BundleError` if none gives the right scores here."""
    installed = installed_engines()
    if choice != "auto" and choice not in installed:
        raise FlawlineError(f"engine {choice} is not installed; there are {', '.join(installed)}")
    letterbox = bundle.manifest.input
    frames = (decode_image(bundle.files[golden.file]) for golden in bundle.manifest.golden)
    views = [letterbox.views(letterbox.scale(frame)) for frame in frames]
    sound, faults = [], []
    for name in installed if choice == "auto" else [choice]:
        try:
            engine = start_engine(name, bundle.files[MODEL], threads, parallel)
            _check_golden_frames(engine, bundle, views)
            sound.append(engine)
        except Exception as error:  # each library has its own; another may yet run the model
            faults.append(f"{name}: {error}")
    if not sound:
        raise BundleError(f"{bundle.folder} cannot run on this machine. {' '.join(faults)}")
    return fastest(sound, views[0][0])


def fastest(engines: Sequence[Engine], view: Frame) -> Engine:
    return engines[int(np.argmin(latencies_ms(engines, view))) if len(engines) > 1 else 0]


def latencies_ms(engines: Sequence[Engine], view: Frame) -> list[float]:
    """Time the engines in turns. Other work only ever adds time, so the lower quartile counts."""
    times: list[list[float]] = [[] for _ in engines]
    for _ in range(ROUNDS):
        for own, engine in zip(times, engines, strict=True):
            for _ in range(VIEWS_PER_ROUND):
                started = time.perf_counter()
                engine(view)
                own.append(1000 * (time.perf_counter() - started))
    return np.quantile(times, 0.25, axis=1).round(3).tolist()


def _check_golden_frames(engine: Engine, bundle: Bundle, views: list[list[Frame]]) -> None:
    for golden, own in zip(bundle.manifest.golden, views, strict=True):
        error = np.abs(best_scores([engine(view) for view in own]) - golden.scores).max()
        if error > GOLDEN_TOLERANCE[bundle.manifest.precision]:
            raise BundleError(
                f"on {golden.file} the model's scores differ from those at export by {error:.3f};"
                " export with export.precision=fp32."
            )
