"""Several processes on one machine that train one model, by torch's DistributedDataParallel."""

import multiprocessing
import os
import pickle
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch import distributed

from flawline.training.hardware import Hardware
from flawline.training.job import Job
from flawline.training.trainer import Trainer

# The others wait this long while the first validates, or while a slower one loads its images.
PATIENCE = timedelta(minutes=30)
LOOPBACK = "lo" if sys.platform == "linux" else "lo0"


@contextmanager
def team(job: Job, hardware: Hardware) -> Iterator[None]:
    """Make this process the first of the job's, and have the others train beside it."""
    if job.processes == 1:
        yield
        return
    # As bytes, since torch would let the processes share the weights' memory.
    sealed, threads = pickle.dumps(job), torch.get_num_threads()
    with TemporaryDirectory() as scratch:
        meeting = Path(scratch, "meeting").as_uri()
        spawn = multiprocessing.get_context("spawn")
        others = [
            spawn.Process(target=_follow, args=(sealed, rank, meeting))
            for rank in range(1, job.processes)
        ]
        try:
            for process in others:
                process.start()
            _join(job, hardware, 0, meeting)
            yield
        finally:
            for process in filter(lambda process: process.is_alive(), others):
                process.kill()
                process.join()
            if distributed.is_initialized():
                distributed.destroy_process_group()
            torch.set_num_threads(threads)


def _follow(sealed: bytes, rank: int, meeting: str) -> None:
    job: Job = pickle.loads(sealed)
    hardware = Hardware.claim(f"cuda:{rank}" if job.device.startswith("cuda") else "cpu")
    _join(job, hardware, rank, meeting)
    deque(Trainer(job, hardware, deadline=None, rank=rank).steps(), maxlen=0)


def _join(job: Job, hardware: Hardware, rank: int, meeting: str) -> None:
    # One machine, so nothing need listen on its network.
    for library in ("GLOO", "NCCL"):
        os.environ.setdefault(f"{library}_SOCKET_IFNAME", LOOPBACK)
    torch.set_num_threads(max(1, torch.get_num_threads() // job.processes))
    backend = "cpu:gloo,cuda:nccl" if hardware.is_gpu else "gloo"
    distributed.init_process_group(backend, meeting, PATIENCE, job.processes, rank)
