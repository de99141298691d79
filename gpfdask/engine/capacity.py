"""The workers that a run can count on."""

from pathlib import Path
from typing import Any, NamedTuple

from dask.typing import no_default
from distributed import Client, LocalCluster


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


def worker_sizes(client: Client) -> list[WorkerSize]:
    """Those that are planned or, on a cluster of the user's own, those that are there."""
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
