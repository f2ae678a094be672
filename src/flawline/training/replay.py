"""Records a training step once as a CUDA graph, and replays it.

These models' kernels are so short that a GPU would otherwise spend most of a step waiting for
Python to launch the next.
"""

from collections import deque
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from flawline.models.assignment import NO_BOX
from flawline.training.batches import Batch

# Optimiser state and cuDNN's choices must exist before the recording.
PLAIN_STEPS = 3
MOST_QUEUED_STEPS = 3


class Replay:
    def __init__(self, step: Callable[[Batch], Tensor], device: torch.device) -> None:
        self._step, self._device = step, device
        self._stream = torch.cuda.Stream(device)
        self._queued: deque[torch.cuda.Event] = deque()
        self._steps = self._room = 0
        self._recording: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None

    def __call__(self, batch: Batch) -> Tensor:
        self._steps += 1
        boxes = batch.classes.shape[1]
        if boxes > self._room:
            self._room, self._recording = 2 * boxes, None
        spare = self._room - boxes
        batch = Batch(
            batch.frames,
            functional.pad(batch.xyxy, (0, 0, 0, spare)),
            functional.pad(batch.classes, (0, spare), value=NO_BOX),
        )
        if self._steps <= PLAIN_STEPS:
            return self._plain(batch)
        self._recording = self._recording or self._record(batch)
        graph, inputs, losses = self._recording
        for recorded, new in zip(inputs, batch, strict=True):
            recorded.copy_(new.pin_memory(), non_blocking=True)
        graph.replay()
        # Keeps the clock true to the work that is done, and waits without spinning a core.
        self._queued.append(torch.cuda.Event(blocking=True))
        self._queued[-1].record()
        if len(self._queued) > MOST_QUEUED_STEPS:
            self._queued.popleft().synchronize()
        return losses.clone()

    def _plain(self, batch: Batch) -> Tensor:
        # On the stream that will record, as autograd remembers where each gradient was first made.
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = self._step(batch.to(self._device))
        self._stream.synchronize()
        return losses

    def _record(self, batch: Batch) -> tuple[torch.cuda.CUDAGraph, Batch, Tensor]:
        graph, inputs = torch.cuda.CUDAGraph(), batch.to(self._device)
        with torch.cuda.graph(graph, stream=self._stream):
            losses = self._step(inputs)
        return graph, inputs, losses
