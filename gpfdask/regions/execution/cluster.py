"""A Dask cluster as the workers of a query. Only queries that use one import `distributed`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from dask.delayed import Delayed
from distributed import Client
from distributed.deploy import Cluster

from gpfdask.clusters.capacity import is_local, worker_sizes
from gpfdask.clusters.local import local_client
from gpfdask.clusters.memory import RESULTS, Budget
from gpfdask.clusters.workers import on_each_worker
from gpfdask.engine.runner import Runner, runner_on
from gpfdask.engine.tasks import Rows
from gpfdask.errors import InputError
from gpfdask.regions.data.regions import Regions
from gpfdask.regions.errors import QueryError
from gpfdask.regions.execution.pieces import Held
from gpfdask.storage.stores import identity

Master = str | Client | Cluster

SCHEDULER = re.compile(r"(tcp|tls|wss?|ucx|inproc)://\S+|[\w.-]+:\d+")


class ClusterWorkers:
    def __init__(self, runner: Runner) -> None:
        self._runner, self._client = runner, runner.client
        sizes = worker_sizes(runner.client)
        self.threads = sum(size.threads for size in sizes) or 1
        self.task_memory = Budget(runner.client).for_a_task
        self.shared_memory = RESULTS * sizes[0].memory if len(sizes) == 1 else 0
        self._has_a_worker = is_local(runner.client)

    def stream(
        self, name: str, function: Callable[..., Any], rows: Rows, ahead: int
    ) -> Iterator[Any]:
        return self._runner.stream(name, function, rows, ahead)

    def hold(
        self, name: str, tasks: Sequence[Delayed], summaries: Sequence[Delayed]
    ) -> tuple[Sequence[Held], list[Any]]:
        summarized, held = self._runner.compute(name, summaries, tasks)
        return held, self._client.gather(summarized)

    def send(self, block: Regions) -> Held:
        self._wait_for_a_worker()
        self._runner.monitor.cancellation.check()
        return self._client.scatter(block, hash=False)

    def see(self, address: str) -> bool:
        self._wait_for_a_worker()
        return set(on_each_worker(self._client, identity, address).values()) == {identity(address)}

    def _wait_for_a_worker(self) -> None:
        if not self._has_a_worker:
            self._runner.wait_for_a_worker()
            self._has_a_worker = True


def check_master(master: object) -> None:
    if not (isinstance(master, Client | Cluster) or SCHEDULER.fullmatch(str(master))):
        raise QueryError(
            f"{master!r} is no Dask cluster, and there is no Spark or YARN here. Pass the"
            ' address of a Dask scheduler, such as "tls://head:8786", a dask.distributed'
            ' Client or cluster, such as gpfdask.batch_client gives, or "local[*]"'
        )


@contextmanager
def workers_of(master: Master | None, cores: int | None) -> Iterator[ClusterWorkers]:
    """The master's workers or, without one, those of a new cluster of so many cores here."""
    connected = local_client(cores) if master is None else _connected(master)
    with connected as client, runner_on(client, "a lower set_partition_size") as runner:
        yield ClusterWorkers(runner)


def _connected(master: Master) -> AbstractContextManager[Client]:
    """A client that is opened for one query is closed after it."""
    if isinstance(master, Client):
        return nullcontext(master)
    try:
        return Client(master, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise InputError(f"{master}: the scheduler cannot be reached ({error})") from None
