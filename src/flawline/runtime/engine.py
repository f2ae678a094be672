"""The libraries that can run an exported model, behind one call."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

import numpy as np
import onnxruntime

from flawline.core.boxes import Floats
from flawline.core.cores import usable_cores
from flawline.core.errors import ImageError
from flawline.core.images import Frame

INPUT = "frame"
OUTPUTS = ["boxes", "scores", "embedding"]
# These models are too small to gain from more.
MOST_DEFAULT_THREADS = 4

EngineName = Literal["onnxruntime", "openvino", "cuda", "tensorrt"]
PROVIDERS: dict[EngineName, str] = {
    "onnxruntime": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}


class Outputs(NamedTuple):
    """What a model makes of one view: A×4 corners, A×classes scores, and perhaps a summary."""

    xyxy: Floats
    scores: Floats
    embedding: Floats | None = None


class Engine(ABC):
    """Maps a padded uint8 view to `Outputs`. It may be called from several threads at once.

    Its threads share each view or, with `parallel`, take a view each, which gives more a second.
    """

    def __init__(self, name: EngineName, threads: int | None, parallel: bool) -> None:
        self.name, self.parallel = name, parallel
        self.threads = threads or min(usable_cores(), MOST_DEFAULT_THREADS)

    def __call__(self, view: Frame) -> Outputs:
        outputs = Outputs(*self._run(view))
        # NaN is under every threshold, so it would pass the part.
        if not np.isfinite(outputs.scores).all():
            raise ImageError("the model's scores are not numbers")
        return outputs

    @abstractmethod
    def _run(self, view: Frame) -> Sequence[Floats]: ...


class OnnxRuntime(Engine):
    def __init__(
        self,
        model: bytes,
        threads: int | None = None,
        parallel: bool = False,
        name: EngineName = "onnxruntime",
    ) -> None:
        super().__init__(name, threads, parallel)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1 if parallel else self.threads
        options.log_severity_level = 3
        # Or its threads spin for 50 ms after each view, on cores that other work needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(model, options, [PROVIDERS[name]])
        # Without a provider's libraries, ONNX Runtime quietly uses the CPU.
        if self._session.get_providers()[0] != PROVIDERS[name]:
            raise RuntimeError(f"{PROVIDERS[name]} did not start")

    def _run(self, view: Frame) -> Sequence[Floats]:
        return self._session.run(None, {INPUT: view[None]})


class OpenVino(Engine):
    def __init__(self, model: bytes, threads: int | None = None, parallel: bool = False) -> None:
        super().__init__("openvino", threads, parallel)
        core = _openvino_core()
        settings = {
            "INFERENCE_NUM_THREADS": self.threads,
            "NUM_STREAMS": str(self.threads if parallel else 1),
            # Where it can, it would use bf16, and then not be the model that was evaluated.
            "INFERENCE_PRECISION_HINT": "f32",
            # Two stations on one PC would pin themselves to the same cores.
            "ENABLE_CPU_PINNING": False,
        }
        self._compiled = core.compile_model(core.read_model(model), "CPU", settings)
        self._idle: list[tuple[Any, Frame]] = []
        """A request and its input for each thread that has called at once, less those in use."""

    def _run(self, view: Frame) -> Sequence[Floats]:
        try:
            request, pixels = self._idle.pop()
        except IndexError:
            request = self._compiled.create_infer_request()
            pixels = request.get_input_tensor().data[0]
        pixels[:] = view
        outputs = request.infer().to_tuple()
        self._idle.append((request, pixels))
        return outputs


@cache
def _openvino_core() -> Any:
    """One for the process, so that its plugin is loaded once, and never unloaded under a thread."""
    import openvino

    return openvino.Core()


def installed_engines() -> list[EngineName]:
    providers = onnxruntime.get_available_providers()
    names = [name for name, provider in PROVIDERS.items() if provider in providers]
    return [*names, "openvino"] if find_spec("openvino") else names


def start_engine(
    name: EngineName, model: bytes, threads: int | None = None, parallel: bool = False
) -> Engine:
    if name == "openvino":
        return OpenVino(model, threads, parallel)
    return OnnxRuntime(model, threads, parallel, name)


def best_scores(outputs: Sequence[Outputs]) -> Floats:
    """Return the highest score of each class in any of a frame's views."""
    scores = outputs[0].scores if len(outputs) == 1 else np.vstack([o.scores for o in outputs])
    # NumPy reduces along rows in memory many times faster than across them.
    return np.ascontiguousarray(scores.T).max(axis=1)
