"""The device that trains, and the number format that it is fastest in."""

import ctypes
import platform
from dataclasses import dataclass
from typing import Self

import torch

from flawline.core.errors import FlawlineError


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
        ampere = torch.cuda.get_device_capability(device)[0] >= 8
        return cls(device, torch.bfloat16 if ampere else torch.float16)

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    def autocast(self) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if mixed else None, enabled=mixed)


def _keep_freed_memory() -> None:
    """Stop glibc from returning each step's tensors to the kernel: a tenth of a step's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(option, 2**30)
