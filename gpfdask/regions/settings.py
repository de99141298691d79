"""Where queries run, and the other settings that hold for all of them."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Self

import dask
from distributed import Client
from distributed.deploy import Cluster

from gpfdask.clusters.capacity import is_local
from gpfdask.clusters.local import current_client, local_client
from gpfdask.engine import progress
from gpfdask.engine.runner import runner_on
from gpfdask.errors import InputError
from gpfdask.regions.errors import QueryError, one_of
from gpfdask.regions.execution.plan import Execution, Operator

Master = str | Client | Cluster

LOCAL = re.compile(r"local(?:\[(?:\*|([1-9]\d*))\])?")
SCHEDULER = re.compile(r"(tcp|tls|wss?|ucx|inproc)://\S+|[\w.-]+:\d+")


@dataclass
class Configuration:
    """The settings in force. Its methods are PyGMQL's; those for Spark have no effect."""

    mode: str = "local"
    cluster: Master | None = None
    cores: int | None = None
    partition_size: int | None = None

    def set_master(self, master: Master) -> Self:
        if isinstance(master, str) and (local := LOCAL.fullmatch(master.strip())):
            self.cluster, self.cores = None, int(local[1]) if local[1] else None
        elif isinstance(master, Client | Cluster) or SCHEDULER.fullmatch(str(master)):
            self.cluster, self.cores, self.mode = master, None, "remote"
        else:
            raise QueryError(
                f"{master!r} is no Dask cluster, and there is no Spark or YARN here. Pass the"
                ' address of a Dask scheduler, such as "tls://head:8786", a dask.distributed'
                ' Client or cluster, such as gpfdask.batch_client gives, or "local[*]"'
            )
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


def set_master(master: Master) -> None:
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
    node: Operator, mode: str | None = None, client: Client | None = None
) -> Iterator[Execution]:
    clients = node.clients | ({client} if client else set())
    if len(clients) > 1:
        raise InputError("the query has datasets that are held by different clusters")
    connected = nullcontext(clients.pop()) if clients else _connected(mode_named(mode))
    with connected as own, runner_on(own, "a lower set_partition_size") as runner:
        yield Execution(runner, _configuration.partition_size)


def _connected(mode: str) -> AbstractContextManager[Client]:
    """A client that is opened for one query is closed after it."""
    cluster, cores = _configuration.cluster, _configuration.cores
    if mode == "remote" and isinstance(cluster, Client):
        return nullcontext(cluster)
    if mode == "remote" and cluster is not None:
        try:
            return Client(cluster, set_as_default=False)
        except (OSError, RuntimeError, TypeError) as error:
            raise InputError(f"{cluster}: the scheduler cannot be reached ({error})") from None
    if cores is None and (mode == "remote" or is_local(current_client())):
        return nullcontext(current_client())
    return local_client(cores)
