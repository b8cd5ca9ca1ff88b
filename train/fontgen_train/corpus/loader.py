"""Loading batches in step order, optionally prefetched by worker processes.

On a GPU with room for it, the whole corpus is kept on the device. Workers then only choose the
glyphs and render the synthetic ones.
"""

import itertools
import multiprocessing
import os
import signal
import threading
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from fontgen.cell import SDF_MAX_DISTANCE, SDF_RESOLUTION
from fontgen.errors import InputError
from fontgen_train.corpus.sampler import Batch, BatchSpec, GlyphGroup, Sampler
from fontgen_train.corpus.store import LEVELS_PER_PIXEL, Corpus, quantize_sdf

WORKER_EXIT_DELAY_SECONDS = 30
GLYPHS_PER_UPLOAD = 256
_GLYPH_SHAPE = (1, SDF_RESOLUTION, SDF_RESOLUTION)

Tensors = dict[str, Tensor]


def iterate_batches(
    sampler: Sampler,
    batch_spec: BatchSpec,
    seed: str,
    first_step: int,
    worker_count: int,
    device: torch.device,
) -> Generator[Batch, None, None]:
    """Yield batches on `device` indefinitely.

    A batch depends only on `seed` and its step number, so a checkpoint needs no loader state.
    """
    is_resident = fits_on_device(sampler.corpus, device)
    resident = _upload_corpus(sampler, worker_count, device) if is_resident else None
    load_step = partial(_load_step, sampler, batch_spec, seed, is_resident)
    for tensors in _prefetch_batches(load_step, itertools.count(first_step), worker_count, device):
        rows, levels = tensors.pop("rows"), tensors.pop("levels")
        indices = tensors.pop("group_indices")
        if resident is not None:
            levels = resident[rows].index_copy_(0, indices, levels)
        targets, sources = (levels.float() / LEVELS_PER_PIXEL - SDF_MAX_DISTANCE).chunk(2)
        yield Batch(targets, sources, **tensors)


def load_batch(sampler: Sampler, batch_spec: BatchSpec, seed: str) -> Batch:
    """Return the first batch of `seed`, on the CPU."""
    return next(iterate_batches(sampler, batch_spec, seed, 0, 0, torch.device("cpu")))


def fits_on_device(corpus: Corpus, device: torch.device) -> bool:
    """Return whether the quantized corpus takes at most a third of a GPU's free memory."""
    size = sum(map(len, corpus.chars)) * SDF_RESOLUTION**2
    return device.type == "cuda" and size <= torch.cuda.mem_get_info(device)[0] / 3


def _upload_corpus(sampler: Sampler, worker_count: int, device: torch.device) -> Tensor:
    """Return every glyph, quantized, in the order of the faces and of their characters."""
    groups = [
        GlyphGroup(face, chars[start : start + GLYPHS_PER_UPLOAD])
        for face, chars in enumerate(sampler.corpus.chars)
        for start in range(0, len(chars), GLYPHS_PER_UPLOAD)
    ]
    load_group = partial(_load_group, sampler, groups)
    chunks = _prefetch_batches(load_group, range(len(groups)), worker_count, device)
    return torch.cat([chunk["levels"] for chunk in chunks])


def _load_group(sampler: Sampler, groups: list[GlyphGroup], index: int) -> Tensors:
    return {"levels": torch.from_numpy(quantize_sdf(sampler.read_group(groups[index])))}


def _load_step(
    sampler: Sampler, batch_spec: BatchSpec, seed: str, is_resident: bool, step: int
) -> Tensors:
    """Return the labels, each glyph's row in the uploaded corpus, and the groups not held there."""
    groups, labels = sampler.sample_groups(batch_spec, f"{seed} {step}")
    chars = sampler.corpus.chars
    first_rows = [0, *itertools.accumulate(map(len, chars))]
    rows = [[first_rows[g.face] + bisect_left(chars[g.face], c) for c in g.chars] for g in groups]
    indices = [index for index, group in enumerate(groups) if group.style or not is_resident]
    levels = np.empty((len(indices), batch_spec.glyph_count, *_GLYPH_SHAPE), np.uint8)
    for output, index in zip(levels, indices, strict=True):
        output[:] = quantize_sdf(sampler.read_group(groups[index]))
    return labels | {
        "rows": torch.tensor(rows),
        "levels": torch.from_numpy(levels),
        "group_indices": torch.tensor(indices, dtype=torch.int64),
    }


class _FunctionDataset(Dataset[Tensors | InputError]):
    def __init__(self, load_item: Callable[[int], Tensors]) -> None:
        self._load_item = load_item

    def __getitem__(self, index: int) -> Tensors | InputError:
        try:
            return self._load_item(index)
        except InputError as error:
            return error  # If a worker raised it, torch would replace its message by a traceback.


def _prefetch_batches(
    load_item: Callable[[int], Tensors],
    indices: Iterable[int],
    worker_count: int,
    device: torch.device,
) -> Generator[Tensors, None, None]:
    """Yield `load_item` of each index, on `device`."""
    loader = DataLoader(
        _FunctionDataset(load_item),
        batch_size=None,
        sampler=indices,
        num_workers=worker_count,
        pin_memory=device.type == "cuda",
        worker_init_fn=_initialize_worker,
        # Neither an SQLite connection nor CUDA is safe to use after a fork.
        multiprocessing_context="spawn" if worker_count else None,
    )
    for tensors in loader:
        if isinstance(tensors, InputError):
            raise tensors
        yield {
            name: tensor.to(device, non_blocking=tensor.is_pinned())
            for name, tensor in tensors.items()
        }


def _initialize_worker(worker_id: int) -> None:
    _defer_stop_signals()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """Exit when the parent does. torch's watchdog misses a parent killed during worker start-up."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _defer_stop_signals() -> None:
    """Ignore SIGINT, and delay the exit after SIGTERM.

    Schedulers signal every process of a job, and a worker's exit would fail the run before it
    saves a checkpoint.
    """

    def schedule_exit(signal_number: int, frame: object) -> None:
        # SIGTERM cannot be ignored: Python sends it to workers at exit, and then joins them.
        timer = threading.Timer(WORKER_EXIT_DELAY_SECONDS, os._exit, [0])
        timer.daemon = True
        timer.start()

    signal.signal(signal.SIGTERM, schedule_exit)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
