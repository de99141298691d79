"""How a worker's memory is shared out, so that its limit bounds all of it.

What cannot spill comes first: the program, and what processes reserve, such as an index. Of the
rest, running tasks get half. Results get a share, and spill beyond it.
"""

from dataclasses import dataclass, field

from distributed import Client

from gpfdask.clusters.capacity import worker_sizes
from gpfdask.errors import InputError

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


@dataclass
class Budget:
    client: Client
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
        fixed = PROGRAM + sum(self.reserved.values())
        least = min((limit - fixed) / threads for limit, threads in self._workers())
        return TASKS * max(least, LEAST_FOR_A_THREAD)

    def reserve(self, what: str, size: int) -> None:
        self.reserved[what] = max(size, self.reserved.get(what, 0))

    def release(self, what: str) -> None:
        del self.reserved[what]

    def check(self) -> None:
        """Refuse to go on with too little."""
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
        """Limits and threads. A cluster that is still starting counts as one ample worker."""
        ample = sum(self.reserved.values())
        return [
            (limit or ample + UNKNOWN_LIMIT * threads, threads)
            for limit, threads in worker_sizes(self.client)
        ] or [(ample + UNKNOWN_LIMIT, 1)]


def most_threads(limit: int) -> int:
    """That a limit suits, as in a small container on a large machine."""
    return max((limit - PROGRAM) // (2 * LEAST_FOR_A_THREAD), 1)


def gigabytes(size: int) -> str:
    return f"{-(-size // 10_000_000) / 100:g} GB"
