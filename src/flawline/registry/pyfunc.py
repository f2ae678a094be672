"""A bundle as an `mlflow.pyfunc` model. Stored versions name this module, so it must not move."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import numpy as np

from flawline import __version__
from flawline.runtime.inspector import Inspector


def save_model(bundle: Path, out: Path) -> None:
    """Write an MLflow model that holds the bundle, byte for byte, in `data/bundle`."""
    mlflow.pyfunc.save_model(
        str(out),
        loader_module=__name__,
        data_path=str(bundle),
        pip_requirements=[f"flawline>={__version__}"],
    )


class InspectorModel:
    def __init__(self, inspector: Inspector) -> None:
        self.inspector = inspector

    def predict(self, frames: Any, params: Any = None) -> list[dict[str, Any]]:
        """Return a verdict, as a dict, for each frame.

        `frames` is an array or a path, a list or stack of them, or a table with one such column.
        """
        if isinstance(frames, Mapping) or hasattr(frames, "columns"):
            (column,) = frames
            frames = frames[column]
        if _is_one_frame(frames):
            frames = [frames]
        return [self.inspector.inspect(frame).to_dict() for frame in frames]


def _is_one_frame(frames: Any) -> bool:
    if isinstance(frames, np.ndarray):
        return frames.ndim == 2 or (frames.ndim == 3 and frames.shape[2] in (1, 3, 4))
    return isinstance(frames, str | Path)


def _load_pyfunc(data_path: str) -> InspectorModel:
    return InspectorModel(Inspector.load(data_path))
