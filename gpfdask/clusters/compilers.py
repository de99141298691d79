"""Gives the cores that a first run leaves idle to processes that compile its kernels."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import numba
from distributed import Client

from gpfdask.clusters.capacity import WorkerSize, is_local, worker_sizes
from gpfdask.clusters.memory import PROGRAM, RESULTS, TASKS
from gpfdask.errors import InputError
from gpfdask.jit import ahead
from gpfdask.jit.listed import listed, missing


def compiling_ahead(client: Client, pipeline: str, reserved: int) -> AbstractContextManager[None]:
    """Compile beside the block: on this machine, or else on that of one of the workers.

    `reserved` is the memory that the pipeline will hold in each worker.
    """
    if not any(pipeline in kernel.pipelines for kernel in listed()):
        return nullcontext()
    if is_local(client):
        return compiling_here(pipeline, worker_sizes(client), reserved)
    return _compiling_on_a_worker(client, pipeline, reserved)


@contextmanager
def compiling_here(pipeline: str, workers: Sequence[WorkerSize], reserved: int) -> Iterator[None]:
    """Compile beside the block on this machine, within what its workers have or will have."""
    if numba.config.DISABLE_JIT and missing(pipeline):  # type: ignore[attr-defined]
        raise InputError("NUMBA_DISABLE_JIT is set, so the kernels cannot be compiled; unset it")
    run = secrets.token_hex(8)
    try:
        ahead.start(run, pipeline, spare_processes(workers, reserved))
        yield
    finally:
        ahead.stop(run)


def spare_processes(workers: Sequence[WorkerSize], reserved: int) -> int:
    """How many compilers fit: the run keeps a core, and the memory of its tasks and results."""
    most = sum(worker.threads for worker in workers) - 1
    if all(worker.memory for worker in workers):
        free = sum(worker.memory - PROGRAM - reserved for worker in workers)
        most = min(most, int(free * (1 - TASKS - RESULTS) // ahead.MEMORY))
    return max(most, 0)


@contextmanager
def _compiling_on_a_worker(client: Client, pipeline: str, reserved: int) -> Iterator[None]:
    run, started = secrets.token_hex(8), {}
    for address, worker in client.scheduler_info(1)["workers"].items():
        size = WorkerSize(worker["memory_limit"] or 0, worker["nthreads"])
        arguments = run, pipeline, spare_processes([size], reserved)
        started = client.run(ahead.start, *arguments, workers=[address], on_error="ignore")
    try:
        yield
    finally:
        with suppress(OSError, RuntimeError):  # a lost cluster is not to hide its own error
            if any(started.values()) and client.status == "running":
                client.run(ahead.stop, run, on_error="ignore")
