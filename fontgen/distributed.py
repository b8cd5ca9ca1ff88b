"""Thread limits, and process groups for torchrun. A single process opens no socket."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import joblib
import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from fontgen.errors import InputError

PROCESS_GROUP_TIMEOUT = timedelta(hours=2)
"""Long, because the other ranks block while rank 0 prepares a corpus, saves or validates."""


@dataclass(frozen=True)
class DistributedContext:
    """This process's device and rank, and the collective operations of its group."""

    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """True on rank 0, the only training process that writes files and reports progress."""
        return self.rank == 0

    def wrap_ddp(self, module: nn.Module, find_unused_parameters: bool) -> nn.Module:
        """Wrap `module` so that gradients are averaged over ranks, if there are several."""
        if self.world_size == 1:
            return module
        if self.device.type == "mps":
            raise InputError(
                f"{self.world_size} processes cannot train on MPS, which has one GPU and no "
                "collective operations. Train without torchrun, or use --device cpu."
            )
        return DistributedDataParallel(module, find_unused_parameters=find_unused_parameters)

    def all_reduce_max(self, *values: float) -> list[float]:
        """Return each value's maximum over all ranks. Blocks until every rank has called it."""
        if self.world_size == 1:
            return list(values)
        # NCCL reduces only CUDA tensors; gloo works in host memory.
        device = self.device if dist.get_backend() == "nccl" else torch.device("cpu")
        maxima = torch.tensor(values, dtype=torch.float64, device=device)
        dist.all_reduce(maxima, dist.ReduceOp.MAX)
        return maxima.tolist()

    def barrier(self) -> None:
        """Block until every rank has called it."""
        self.all_reduce_max(0)


def get_thread_count() -> int:
    """Return this process's share of the usable cores, at most OMP_NUM_THREADS.

    Usable cores are limited by the CPU affinity and a container's quota, and are divided among the
    torchrun processes of this machine.
    """
    core_count = max(joblib.cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    # OpenMP accepts a count for each nesting level, and ignores an invalid value.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(core_count, int(limit) or core_count) if limit.isdecimal() else core_count


def limit_torch_threads() -> None:
    """Lower torch's thread count to `get_thread_count`. Its default ignores a container's quota."""
    if (thread_count := get_thread_count()) < torch.get_num_threads():
        torch.set_num_threads(thread_count)


@contextmanager
def join_process_group(
    device: torch.device,
    *,
    timeout: timedelta = PROCESS_GROUP_TIMEOUT,
    backend: str | None = None,
) -> Iterator[DistributedContext]:
    """Join the process group that torchrun describes in the environment, if WORLD_SIZE exceeds 1.

    A CUDA `device` is replaced by the GPU of this process's LOCAL_RANK, which also becomes the
    current CUDA device. `backend` defaults to "nccl" for CUDA and to "gloo" otherwise. NCCL needs
    one GPU per process; with gloo, processes are assigned to the GPUs round-robin. `timeout`
    limits every collective operation.
    """
    limit_torch_threads()
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield DistributedContext(device)
        return
    backend = backend or ("nccl" if device.type == "cuda" else "gloo")
    if device.type == "cuda":
        gpu_index = int(os.environ["LOCAL_RANK"])
        if backend != "nccl":
            gpu_index %= torch.cuda.device_count()
        device = torch.device("cuda", gpu_index)
        torch.cuda.set_device(device)
    dist.init_process_group(backend, timeout=timeout)
    yield DistributedContext(device, dist.get_rank(), dist.get_world_size())
    # Skipped after an exception, when it could block forever on the other ranks. torchrun
    # terminates them.
    dist.destroy_process_group()
