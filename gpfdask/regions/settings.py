"""Where queries run, and the other settings that hold for all of them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import dask
from dask.system import CPU_COUNT

from gpfdask.clusters.memory import machine_memory, most_threads
from gpfdask.clusters.workers import existing_client
from gpfdask.engine import progress
from gpfdask.engine.monitor import is_recording
from gpfdask.engine.thread_runner import runner_on_threads
from gpfdask.errors import InputError
from gpfdask.regions.errors import QueryError, one_of
from gpfdask.regions.execution.plan import Execution, Operator
from gpfdask.regions.execution.workers import Threads

if TYPE_CHECKING:
    from distributed import Client

    from gpfdask.regions.execution.cluster import Master

LOCAL = re.compile(r"local(?:\[(?:\*|([1-9]\d*))\])?")


@dataclass
class Configuration:
    """The settings in force. Its methods are PyGMQL's; those for Spark have no effect."""

    mode: str = "local"
    cluster: "Master | None" = None
    cores: int | None = None
    partition_size: int | None = None

    def set_master(self, master: "Master") -> Self:
        if isinstance(master, str) and (local := LOCAL.fullmatch(master.strip())):
            self.cluster, self.cores = None, int(local[1]) if local[1] else None
        else:
            from gpfdask.regions.execution.cluster import check_master

            check_master(master)
            self.cluster, self.cores, self.mode = master, None, "remote"
        return self

    def set_app_name(self, name: str) -> Self:
        return self

    def set_spark_conf(self, key: object = None, value: object = None, d: object = None) -> Self:
        return self

    def set_system_conf(self, key: object = None, value: object = None, d: object = None) -> Self:
        return self


_configuration = Configuration()


def get_configuration() -> Configuration:
    """The settings in force."""
    return _configuration


def set_master(master: "Master") -> None:
    """Name the cluster, which also turns remote mode on; or "local[4]" for 4 cores here."""
    _configuration.set_master(master)


def set_mode(how: str) -> None:
    """Queries run on this machine ("local"), or on the master or current cluster ("remote")."""
    _configuration.mode = mode_named(how)


def set_progress(how: bool) -> None:
    """Whether long work shows a progress bar. It holds for all of gpfdask."""
    dask.config.set({progress.SETTING: bool(how)})


def set_partition_size(regions: int | None) -> None:
    """The most regions for a task to hold. By default, it follows from the workers' memory."""
    if regions is not None and not (isinstance(regions, int) and regions > 0):
        raise QueryError(f"a partition holds one region or more, not {regions!r}")
    _configuration.partition_size = regions


def without_effect(*values: object, **named: object) -> None:
    """Has no effect. It is here so that scripts for PyGMQL run as they are."""


def mode_named(how: object) -> str:
    return _configuration.mode if how is None else one_of(how, ["local", "remote"], "the mode")


@contextmanager
def executing(
    node: Operator, mode: str | None = None, client: "Client | None" = None
) -> Iterator[Execution]:
    """A run on the cluster that holds the datasets, or that is set; or else on threads."""
    clients = node.clients | ({client} if client else set())
    if len(clients) > 1:
        raise InputError("the query has datasets that are held by different clusters")
    master, cores = clients.pop() if clients else _master(mode_named(mode)), _configuration.cores
    if master is None and not is_recording():  # only a cluster's tasks are profiled
        memory = machine_memory()
        with runner_on_threads(cores or min(CPU_COUNT, most_threads(memory)), memory) as runner:
            yield Execution(Threads(runner), _configuration.partition_size)
    else:
        from gpfdask.regions.execution.cluster import workers_of

        with workers_of(master, cores) as workers:
            yield Execution(workers, _configuration.partition_size)


def _master(mode: str) -> "Master | None":
    """The cluster that is set, or the current client if it suits the mode and the cores."""
    if mode == "remote" and _configuration.cluster is not None:
        return _configuration.cluster
    if _configuration.cores is not None or (client := existing_client()) is None:
        return None
    from gpfdask.clusters.capacity import is_local

    return client if mode == "remote" or is_local(client) else None
