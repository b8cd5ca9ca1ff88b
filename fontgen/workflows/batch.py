"""The `batch` workflow: run the `make` jobs of a job file, skipping those that are up to date."""

import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib.metadata import version
from os.path import realpath
from pathlib import Path
from typing import Any

from fontgen.assembly.write import get_default_output_path, validate_font_outputs
from fontgen.errors import FontgenError, InputError, wrap_exceptions
from fontgen.files import atomic_write, remove_stale_temp_directories
from fontgen.images.loading import list_images
from fontgen.job import Job
from fontgen.options import MakeOptions
from fontgen.reporting.result import Result
from fontgen.settings import read_toml
from fontgen.workflows.make import run_make
from fontgen.workflows.session import Session

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
BARRIER_TIMEOUT = timedelta(days=7)
"""A process that finishes first waits for all the remaining jobs of the others."""


@dataclass(frozen=True)
class JobResult:
    """If `result` and `error` are both None, the job was skipped as up to date."""

    name: str
    result: Result | None = None
    error: FontgenError | None = None
    passed: bool = True
    """False if the job raised an error or failed the quality gate."""


def run_batch(path: Path, session: Session, force: bool = False) -> Iterator[JobResult]:
    """Run the file's jobs in order. Under torchrun, they are distributed round-robin over ranks."""
    jobs = read_jobs(path)
    with _select_shard() as shard:
        for name, job in jobs[shard]:
            try:
                if isinstance(job, InputError):
                    raise job
                job_result = _run_job(name, job, session, force)
            except FontgenError as error:
                job_result = JobResult(name, error=error, passed=False)
            yield job_result


def read_jobs(path: Path) -> list[tuple[str, Job | InputError]]:
    """Return each job's name, with the job or the error that its options raised."""
    document = _read_job_file(path)
    jobs: list[tuple[str, Job | InputError]] = []
    for number, table in enumerate(document["job"], 1):
        options = document.get("defaults", {}) | table
        name = f"job {number}" + (f" ({options['family']})" if "family" in options else "")
        try:
            job = Job.from_options(MakeOptions, options, path.parent)
            output_paths = job.out or (path.parent / get_default_output_path(job.info),)
            jobs.append((name, job.replace_options(out=output_paths)))
        except InputError as error:
            jobs.append((name, error))
    job_counts = Counter(
        output_path
        for _, job in jobs
        if isinstance(job, Job)
        for output_path in set(map(realpath, job.outputs))
    )
    for output_path, job_count in job_counts.items():
        if job_count > 1:
            raise InputError(f"Several jobs of {path} write {output_path}. Give each its own path.")
    return jobs


def _read_job_file(path: Path) -> dict[str, Any]:
    document = read_toml(path)
    format_version = document.get("format", FORMAT_VERSION)
    if type(format_version) is not int or format_version < 1:
        raise InputError(
            f"{path} has format = {format_version!r}, which is not a positive integer. "
            f"Write format = {FORMAT_VERSION}, without quotes."
        )
    if format_version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format = {format_version!r}, but this release reads format "
            f"{FORMAT_VERSION}. Upgrade fontgen."
        )
    for key in document.keys() - {"format", "defaults", "job"}:
        raise InputError(
            f"{path} has the top-level key {key!r}. Move it to [defaults] or to a [[job]]."
        )
    jobs = document.get("job")
    tables = [*jobs, document.get("defaults", {})] if jobs and isinstance(jobs, list) else [None]
    if not all(isinstance(table, dict) for table in tables):
        raise InputError(f"{path} needs a [[job]] for each font, and at most one [defaults].")
    return document


@wrap_exceptions()
def _run_job(name: str, job: Job, session: Session, force: bool) -> JobResult:
    """Run `job`, unless its stamp file holds the current digests of its inputs and outputs."""
    validate_font_outputs(job.out)
    stamp_path = job.out[0].with_name(f".{job.out[0].name}.stamp")
    # Hashed before the build, so that an input that changes during it is not recorded as built.
    input_digest = _hash_inputs(job, session.get_runner(job).sha256)
    if (
        not force
        and stamp_path.is_file()
        and stamp_path.read_bytes() == input_digest + _hash_files(job.outputs)
    ):
        logger.info("Skipping %s: %s matches its inputs and outputs.", name, stamp_path)
        remove_stale_temp_directories(stamp_path.parent)
        return JobResult(name)
    logger.info("Running %s.", name)
    result = run_make(job, session)
    if passed := result.passes(job.strict):
        with atomic_write(stamp_path) as temp_path:
            temp_path.write_bytes(input_digest + _hash_files(job.outputs))
    return JobResult(name, result, passed=passed)


def _hash_inputs(job: Job, weights_sha256: str) -> bytes:
    """Return a SHA-256 of fontgen's version, the weights, the options and the input files."""
    metadata = job.info, sorted(job.named_info_fields)
    settings = ascii((version("hf-fontgen"), weights_sha256, job.non_path_values, metadata))
    # A directory of references may also hold the outputs, so only its images are hashed.
    input_paths = job.replace_options(refs=tuple(list_images(job.refs))).inputs
    return hashlib.sha256(settings.encode() + _hash_files(input_paths)).digest()


def _hash_files(paths: list[Path]) -> bytes:
    """Return a SHA-256 of names and contents, recursively, which any edit or deletion changes."""
    digest = hashlib.sha256()
    for path in paths:
        for file_path in (path, *sorted(path.rglob("*"))):
            digest.update(os.fsencode(file_path.name))
            if file_path.is_file() and os.access(file_path, os.R_OK):
                with file_path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.digest()


@contextmanager
def _select_shard() -> Iterator[slice]:
    """Yield the slice of the jobs that this process runs, with its GPU as the current device."""
    import torch

    from fontgen.distributed import join_process_group

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    # No tensors are exchanged, and gloo allows more processes than GPUs.
    with join_process_group(device, timeout=BARRIER_TIMEOUT, backend="gloo") as context:
        yield slice(context.rank, None, context.world_size)
        # torchrun kills every process once one has failed, so none may exit before all are done.
        context.barrier()
