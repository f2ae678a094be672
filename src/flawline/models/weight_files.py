"""Reading tensors from weight files, without running anything that a file asks for."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from flawline.core.errors import FlawlineError
from flawline.core.paths import is_file

Tensors = dict[str, Tensor]


def read_tensors(path: Path) -> Tensors:
    """Return the tensors of an Ultralytics `.pt` checkpoint, or else of a safetensors file."""
    if not is_file(path):
        raise FlawlineError(f"{path} is a folder" if path.is_dir() else f"{path} does not exist")
    is_checkpoint = path.suffix.lower() == ".pt"
    try:
        tensors = _read_checkpoint(path) if is_checkpoint else load_file(path)
    except OSError as error:
        raise FlawlineError(f"{path} cannot be read ({error.strerror or error})") from error
    # An unpickler that is fed the wrong bytes can raise nearly anything.
    except Exception as error:
        kind = "an Ultralytics checkpoint" if is_checkpoint else "a safetensors file"
        raise FlawlineError(f"{path} is damaged, or is not {kind}") from error
    for name, tensor in tensors.items():
        if not tensor.float().isfinite().all():
            raise FlawlineError(f"{path} is damaged: {name} holds NaN or infinity")
    return tensors


class _StandIn:
    """Takes the place of each class and function that a pickle names, and only keeps its state."""

    def __init__(self, *_arguments: Any) -> None:
        self.state: Any = None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _read_checkpoint(path: Path) -> Tensors:
    # Ultralytics' own loader goes to the network for some file names, even if the file is there.
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_StandIn, name) for name in names]):
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    return dict(_module_tensors(checkpoint.get("ema") or checkpoint["model"]))


def _module_tensors(module: _StandIn, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, tensor in (module.state["_parameters"] | module.state["_buffers"]).items():
        if tensor is not None:
            yield prefix + name, tensor.detach()
    for name, child in module.state["_modules"].items():
        if child is not None:
            yield from _module_tensors(child, f"{prefix}{name}.")
