"""Muon: momentum that is made orthogonal, so that a layer learns in all its directions at once.

Torch's own takes no convolutions. This one reads no value back, so that a GPU can replay it.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
# Keller Jordan's Newton-Schulz polynomial, which drives every singular value to about 1.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.775, 2.0315
ITERATIONS = 4
STEP_SIZE = 0.4
"""The root mean square of an update, in learning rates. AdamW's is about 0.2."""


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype) -> None:
        super().__init__(groups, {})
        self._dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for kernel in group["params"]:
                alike[kernel.shape].append(kernel)
            for kernels in alike.values():
                pushes = torch.stack([self._push(kernel) for kernel in kernels])
                updates = orthogonal(pushes.flatten(2), self._dtype)
                rate = group["lr"] * STEP_SIZE * max(updates.shape[1:]) ** 0.5
                kept = 1 - group["lr"] * group["weight_decay"]
                for kernel, update in zip(kernels, updates.reshape(pushes.shape), strict=True):
                    kernel.mul_(kept).addcmul_(update.permute(0, 3, 1, 2), rate, value=-1)

    def _push(self, kernel: Any) -> Tensor:
        """Return Nesterov's momentum with channels last, as the kernel lies in memory."""
        if not (state := self.state[kernel]):
            state["momentum"] = torch.zeros_like(kernel)
        momentum = state["momentum"].lerp_(kernel.grad, 1 - MOMENTUM)
        return kernel.grad.lerp(momentum, MOMENTUM).permute(0, 2, 3, 1)


def orthogonal(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Return, for each of a stack of matrices, roughly the nearest orthogonal one."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonal(matrices.mT, dtype).mT
    rows = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(dtype)
    for _ in range(ITERATIONS):
        gram = rows @ rows.mT
        rows = rows.baddbmm(gram.baddbmm(gram, gram, beta=CUBIC, alpha=QUINTIC), rows, beta=LINEAR)
    return rows
