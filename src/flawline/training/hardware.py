"""The device that trains, and the number format that it is fastest in."""

import ctypes
import platform
from dataclasses import dataclass
from typing import Self

import torch

from flawline.core.errors import FlawlineError
from flawline.core.params import TrainParams


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def claim(cls, name: str) -> Self:
        """Return the named device, or for `auto` a GPU if there is one."""
        gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
        device = torch.device(name if name != "auto" else "cuda" if gpus else "cpu")
        if device.type == "cpu":
            _keep_freed_memory()
            # Without these instructions bf16 is emulated, and several times slower than fp32.
            native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
            return cls(device, torch.bfloat16 if native else torch.float32)
        if (device.index or 0) >= gpus:
            raise FlawlineError(f"train.device is {name}, but {gpus} CUDA devices were found")
        torch.cuda.set_device(device.index or 0)
        ampere = torch.cuda.get_device_capability(device)[0] >= 8
        return cls(device, torch.bfloat16 if ampere else torch.float16)

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def count_processes(self, params: TrainParams, batch: int) -> int:
        """Return how many processes train: for `auto`, one for each GPU unless one was named."""
        gpus = torch.cuda.device_count() if self.is_gpu and self.device.index is None else 1
        if params.processes == "auto":
            return min(gpus, batch)
        if params.processes > batch or (self.is_gpu and params.processes > gpus):
            raise FlawlineError(
                f"train.processes is {params.processes}, but each needs an image of the batch"
                f" of {batch}" + (f", and one of the {gpus} GPUs in use" if self.is_gpu else "")
            )
        return params.processes

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(
            self.device.type, self.dtype if mixed else None, enabled=mixed, cache_enabled=False
        )


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel: a tenth of a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)
