"""A Dask cluster on this machine, with no port that takes work from a stranger."""

import contextlib
import logging
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, Nanny, Scheduler, Security, SpecCluster, Worker
from distributed.system import MEMORY_LIMIT as MACHINE_MEMORY

from gpfdask.clusters.capacity import PlannedClient, WorkerSize
from gpfdask.clusters.memory import (
    LEAST_FOR_A_THREAD,
    MEMORY_SETTINGS,
    PROGRAM,
    cgroup_limits,
    most_threads,
)
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, scratch_folder

LOOPBACK = "127.0.0.1"
LEAST_MEMORY = 1_000_000
MEMORY_LIMIT = min([MACHINE_MEMORY, *cgroup_limits()])
THREADS_PER_PROCESS = 4  # they keep the GIL about half busy, by benchmarks/gil.py

# Ctrl-C reaches every process of the terminal. The client is to hear it, and close the workers.
IGNORE_INTERRUPTS = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"

NO_HTTP = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
SETTINGS: dict[str, Any] = MEMORY_SETTINGS | {
    # The HTTP servers cannot be turned off, so they get nothing to serve.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask drops the workers after five minutes of Ctrl-Z, or of a laptop's sleep. A dead one is
    # still noticed, by its connection, and a batch cluster has a `HeartbeatWatch` instead.
    "distributed.scheduler.worker-ttl": None,
    # Sampling stacks, and checking the event loop fifty times a second, take the GIL from tasks.
    "distributed.admin.tick.interval": "500ms",
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
}


def current_client() -> Client:
    try:
        return Client.current()
    except ValueError:
        return local_client()


def local_client(
    cores: int | None = None,
    memory: int | str | None = None,
    processes: int | None = None,
    scratch: PathLike | None = None,
) -> Client:
    """Start a cluster, which closes with the client that is returned.

    `cores` and `memory` are for the whole cluster, and default to what this process may use.
    One worker lives in this process, and talks without sockets. Several talk over TLS, with a
    key that is made for them and not kept.
    """
    cores, processes = whole_size(cores, memory).threads, processes or 1
    if not 1 <= processes <= cores:
        raise InputError(f"{cores} cores cannot be divided among {processes} processes")
    network, limit = _network(processes), memory_limit(memory) // processes
    options = network | {
        "memory_limit": limit,
        "local_directory": str(scratch_folder(scratch)),
        "silence_logs": logging.CRITICAL,
    }
    kind = Nanny if processes > 1 else Worker
    if kind is Nanny:
        options["preload"] = IGNORE_INTERRUPTS
    sizes = [WorkerSize(limit, (cores + number) // processes) for number in range(processes)]
    # The keys differ from the workers' names on purpose. If they matched, Dask would not wait more
    # than 15 seconds for a worker that has died and is being restarted.
    workers = {
        f"process {number}": {
            "cls": kind,
            "options": options | {"name": number, "nthreads": size.threads},
        }
        for number, size in enumerate(sizes)
    }
    with dask.config.set(SETTINGS):
        cluster = SpecCluster(
            workers,
            {"cls": Scheduler, "options": network | {"port": 0}},
            security=network.get("security"),
            silence_logs=logging.CRITICAL,
        )
        return PlannedClient(cluster, sizes, is_local=True)


def whole_size(cores: int | None, memory: int | str | None) -> WorkerSize:
    """The memory and the cores of a local cluster, with the defaults filled in."""
    limit = memory_limit(memory)
    return WorkerSize(limit, min(CPU_COUNT, most_threads(limit)) if cores is None else cores)


def best_processes(cores: int | None, memory: int | str | None, footprint: int) -> int:
    return processes_within(cores or CPU_COUNT, memory_limit(memory), footprint)


def processes_within(cores: int, limit: int, footprint: int) -> int:
    """How many worker processes to start: enough for the GIL, if each one's `footprint` fits."""
    room = limit - cores * 2 * LEAST_FOR_A_THREAD
    return max(min(-(-cores // THREADS_PER_PROCESS), room // (PROGRAM + footprint)), 1)


def _network(processes: int) -> dict[str, Any]:
    if processes == 1:
        return NO_HTTP | {"protocol": "inproc://"}
    return NO_HTTP | {"protocol": "tls://", "host": LOOPBACK, "security": Security.temporary()}


def memory_limit(memory: int | str | None) -> int:
    """Bytes, from a size such as "8GB"; by default, what the machine or the batch job allows."""
    if memory is None:
        return MEMORY_LIMIT
    with contextlib.suppress(ValueError):
        if (size := parse_bytes(memory)) >= LEAST_MEMORY:  # "8" is a slip, not eight bytes
            return min(size, MEMORY_LIMIT)
    raise InputError(f"'{memory}' is not a usable amount of memory, such as 8GB")
