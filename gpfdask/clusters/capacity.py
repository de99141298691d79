"""The workers that a run can count on."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from dask.typing import no_default
from dask.utils import key_split
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError

from gpfdask.errors import WorkerLostError

NO_WORKERS = "no workers"


class WorkerSize(NamedTuple):
    memory: int  # 0 if it states no limit
    threads: int


class PlannedClient(Client):
    """Knows the workers that its cluster will grow to, and closes that cluster with itself."""

    def __init__(self, cluster: Any, workers: list[WorkerSize], is_local: bool = False) -> None:
        self.planned_workers, self.is_local = workers, is_local
        super().__init__(cluster)

    def close(self, timeout: Any = no_default) -> None:
        cluster = self.cluster
        super().close(timeout)
        if cluster is not None:
            cluster.close()

    async def give_up(self, why: str) -> None:
        """Cancel the tasks, since no worker will come. It takes several calls to reach them all."""
        # Only the ends of the graph: the scheduler drops a client that cancels its inner tasks.
        ends = [task.key for task in self.cluster.scheduler.tasks.values() if not task.dependents]
        futures = [Future[Any](key, self) for key in ends if key in self.futures]
        if futures:
            await self.cancel(futures, asynchronous=True, reason=NO_WORKERS, msg=why)


@contextmanager
def explaining_lost_workers(smaller_tasks: str) -> Iterator[None]:
    """Turn Dask's errors for workers that die, or never come, into one that says what to do."""
    try:
        yield
    except KilledWorker as error:
        or_else = smaller_tasks and f", or make the tasks smaller with {smaller_tasks}"
        raise WorkerLostError(
            f"{error.allowed_failures + 1} workers died in a task of '{key_split(error.task)}'."
            " Most likely they ran out of memory or of walltime: give them more"
            f"{or_else}. Their logs say which"
        ) from None
    except FutureCancelledError as error:
        if error.reason != NO_WORKERS:  # see `PlannedClient.give_up`
            raise
        raise WorkerLostError(error.msg) from None


def worker_sizes(client: Client) -> list[WorkerSize]:
    """The memory and threads of the planned workers or, on a user's cluster, the present ones."""
    if isinstance(client, PlannedClient):
        return client.planned_workers
    workers = client.scheduler_info(-1)["workers"].values()
    return [WorkerSize(worker["memory_limit"] or 0, worker["nthreads"]) for worker in workers]


def spill_folder(client: Client) -> Path | None:
    """The folder that a local cluster was given. Its workers' own lie two levels below."""
    workers = client.scheduler_info(1)["workers"].values()
    return next((Path(worker["local_directory"]).parents[1] for worker in workers), None)


def is_local(client: Client) -> bool:
    """Whether the workers are on this machine, and there to stay."""
    if isinstance(client, PlannedClient):
        return client.is_local
    return isinstance(client.cluster, LocalCluster)
