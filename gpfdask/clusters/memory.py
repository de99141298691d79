"""How a worker's memory is shared out, so that its limit bounds all of it.

What cannot spill comes first: the program, and what processes reserve, such as an index. Of the
rest, running tasks get half. Results get a share, and spill beyond it.
"""

import contextlib
import os
import resource
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gpfdask.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

PROGRAM = 500_000_000  # Python, its libraries and the compiled kernels
LEAST_FOR_A_THREAD = 150_000_000
TASKS, RESULTS = 0.5, 0.1  # the first of what is left, the second of the limit
UNKNOWN_LIMIT = 2_000_000_000  # for each thread of a worker that states none

MEMORY_SETTINGS = {
    "distributed.worker.memory.target": RESULTS,
    "distributed.worker.memory.spill": 0.75,
    # An index is memory that cannot spill, so a worker that paused for it would never resume.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
}

# By a hierarchy's controller (version 2 names none): where it is mounted, and its limit's file.
HIERARCHIES = {"": ("", "memory.max"), "memory": ("memory", "memory.limit_in_bytes")}


@dataclass
class Budget:
    client: "Client"
    reserved: dict[str, int] = field(default_factory=dict)  # in each worker

    @property
    def largest(self) -> int:
        """The limit of the largest worker."""
        return max(limit for limit, _ in self._workers())

    @property
    def whole(self) -> int:
        """The limits of all workers together."""
        return sum(limit for limit, _ in self._workers())

    @property
    def for_a_task(self) -> float:
        return for_each_task(self._workers(), sum(self.reserved.values()))

    @property
    def for_all_tasks(self) -> float:
        """The most that the tasks of one worker may hold at once."""
        fixed = PROGRAM + sum(self.reserved.values())
        return max(min(limit for limit, _ in self._workers()) - fixed, LEAST_FOR_A_THREAD)

    def reserve(self, what: str, size: int) -> None:
        self.reserved[what] = max(size, self.reserved.get(what, 0))

    def release(self, what: str) -> None:
        del self.reserved[what]

    def check(self) -> None:
        """Raise an InputError if a worker has too little memory."""
        if shortage := self.shortage():
            raise InputError(shortage)

    def shortage(self) -> str:
        """What to tell the user if there is too little; else empty."""
        workers = self._workers()
        for limit, threads in workers:
            needs = {"the program": PROGRAM, **self.reserved}
            needs[f"{threads} thread{'s' * (threads > 1)}"] = threads * LEAST_FOR_A_THREAD
            if limit < sum(needs.values()):
                parts = ", ".join(f"{gigabytes(size)} for {what}" for what, size in needs.items())
                each = f" in each of its {len(workers)} workers" if len(workers) > 1 else ""
                or_else = ", or use fewer cores" if threads > 1 or len(workers) > 1 else ""
                return (
                    f"the run needs {gigabytes(sum(needs.values()))} of memory{each} ({parts}),"
                    f" but has {gigabytes(limit)}. Raise --memory{or_else}"
                )
        return ""

    def _workers(self) -> list[tuple[int, int]]:
        """Each worker's limit and threads. A cluster that has none yet counts as one ample one."""
        from gpfdask.clusters.capacity import worker_sizes  # which imports `distributed`

        ample = sum(self.reserved.values())
        return [
            (limit or ample + UNKNOWN_LIMIT * threads, threads)
            for limit, threads in worker_sizes(self.client)
        ] or [(ample + UNKNOWN_LIMIT, 1)]


def for_each_task(workers: Iterable[tuple[int, int]], reserved: int = 0) -> float:
    """The bytes that a task may take on any of these workers, each a limit and its threads."""
    least = min((limit - PROGRAM - reserved) / threads for limit, threads in workers)
    return TASKS * max(least, LEAST_FOR_A_THREAD)


def machine_memory() -> int:
    """The bytes that the machine, its container or the batch job allows this process."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = installed, resource.getrlimit(resource.RLIMIT_RSS)[1], *cgroup_limits()
    return min(limit for limit in limits if limit > 0)


def most_threads(limit: int) -> int:
    """How many threads fit in a memory limit, as in a small container on a large machine."""
    return max((limit - PROGRAM) // (2 * LEAST_FOR_A_THREAD), 1)


def gigabytes(size: int) -> str:
    return f"{-(-size // 10_000_000) / 100:g} GB"


def cgroup_limits(root: Path = Path("/")) -> list[int]:
    """The memory limits, in bytes, of this process's control groups and of those above them.

    Dask reads only the top group's. That is a container's own, but a batch job's lies below.
    """
    limits = []
    for path in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):  # no such group here, or "max"
            limits.append(int(path.read_text()))
    return limits


def _limit_files(root: Path) -> Iterator[Path]:
    with contextlib.suppress(OSError):  # not Linux
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller in HIERARCHIES:
                mount, file = HIERARCHIES[controller]
                own = Path(name.lstrip("/"))
                for group in (own, *own.parents):
                    yield root / "sys/fs/cgroup" / mount / group / file
