"""A Dask cluster of batch jobs, through dask-jobqueue, with no port open to a stranger."""

import itertools
import logging
import shlex
import signal
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import dask
from dask.utils import parse_bytes, parse_timedelta
from distributed.core import Status

from gpfdask.clusters.capacity import PlannedClient, WorkerSize
from gpfdask.clusters.heartbeats import HeartbeatWatch
from gpfdask.clusters.job_renewal import JobRenewal, Lifetime
from gpfdask.clusters.local import LOOPBACK, NO_HTTP, SETTINGS, processes_within
from gpfdask.errors import InputError
from gpfdask.jit import cache_folder

# Importing dask-jobqueue makes Ctrl-C exit the program, even a notebook's kernel. Undo that.
_on_interrupt = signal.getsignal(signal.SIGINT)
import dask_jobqueue  # noqa: E402

signal.signal(signal.SIGINT, _on_interrupt)

CLUSTERS: dict[str, Any] = {
    "slurm": dask_jobqueue.SLURMCluster,
    "pbs": dask_jobqueue.PBSCluster,
    "sge": dask_jobqueue.SGECluster,
    "lsf": dask_jobqueue.LSFCluster,
    "moab": dask_jobqueue.MoabCluster,
    "oar": dask_jobqueue.OARCluster,
    "htcondor": dask_jobqueue.HTCondorCluster,
}
JOBS = 8


def batch_client(
    kind: str, jobs: int | None = None, footprint: int = 0, **options: Any
) -> PlannedClient:
    """Start a cluster of up to so many `jobs`, which are cancelled when the client closes.

    `options`, such as the `cores`, `memory` and `walltime` of a job, override dask-jobqueue's
    settings. A job gets no more processes than its memory holds a `footprint` of bytes for.
    """
    jobs = JOBS if jobs is None else jobs
    if jobs < 1:
        raise InputError(f"a cluster cannot have {jobs} jobs")
    job = _Job(kind, footprint, options)
    with ExitStack() as on_failure:
        cluster = on_failure.enter_context(job.cluster())
        cluster.scale(jobs=1)
        (first,) = cluster.sync(lambda: cluster).workers.values()  # once it is submitted
        if first.refusal:
            raise InputError(f"{kind} took no job: {first.refusal}")
        client = PlannedClient(cluster, [job.worker] * job.processes * jobs)
        if silence := parse_timedelta(dask.config.get("distributed.scheduler.worker-ttl")):
            client.register_plugin(HeartbeatWatch(silence))
        cluster.adapt(
            JobRenewal, client=client, kind=kind, processes=job.processes, lifetime=job.lifetime
        )
        on_failure.pop_all()
    return client


def job_script(kind: str, footprint: int = 0, **options: Any) -> str:
    """What `batch_client` would submit."""
    options |= {"scheduler_options": {"host": LOOPBACK}}  # no worker is to come
    with _Job(kind, footprint, options).cluster() as cluster:
        return cluster.job_script().replace(cluster.scheduler_address, "tls://SCHEDULER:PORT")


class _Job:
    """The user's settings for a job, with ours added."""

    def __init__(self, kind: str, footprint: int, options: dict[str, Any]) -> None:
        if kind not in CLUSTERS:
            raise InputError(f"there is no cluster '{kind}'; choose from {', '.join(CLUSTERS)}")
        self.kind = kind
        self.options = {name: value for name, value in options.items() if value is not None}
        cores, memory = self._size()
        self.processes = self._setting("processes") or _even_split(cores, memory, footprint)
        if self.processes > cores:
            raise InputError(f"{cores} cores cannot be divided among {self.processes} processes")
        self.worker = WorkerSize(memory // self.processes, cores // self.processes)
        self.lifetime = Lifetime.within(self._setting("walltime"), kind)

    def cluster(self) -> dask_jobqueue.JobQueueCluster:
        """Start the cluster, with its scheduler but no job yet."""
        # dask-jobqueue heeds the older names only while the newer are empty, as ours never are.
        flags = self._setting("worker_extra_args") or self._setting("extra", [])
        prologue = self._setting("job_script_prologue") or self._setting("env_extra", [])
        ours = {
            "processes": self.processes,
            "security": self._setting("security") or True,
            "shared_temp_directory": self._setting("shared_temp_directory") or _key_folder(),
            "scheduler_options": {"port": 0, **self._setting("scheduler_options", {}), **NO_HTTP},
            "worker_extra_args": [*flags, *self._worker_flags()],
            "job_script_prologue": [*prologue, *self._exports()],
        }
        try:
            with dask.config.set(SETTINGS):
                return _cluster_class(self.kind)(
                    **{"silence_logs": logging.CRITICAL} | self.options | ours
                )
        except (ValueError, RuntimeError, OSError) as error:
            raise InputError(f"the settings for {self.kind} are unusable: {error}") from None

    def _setting(self, name: str, default: Any = None) -> Any:
        section = self.options.get("config_name", self.kind)
        return (
            self.options.get(name, dask.config.get(f"jobqueue.{section}.{name}", None)) or default
        )

    def _size(self) -> tuple[int, int]:
        try:
            return int(self._setting("cores")), parse_bytes(self._setting("memory"))
        except (TypeError, ValueError, AttributeError):
            raise InputError(
                "give the cores and the memory of one job, as in --cores 32 --memory 64GB, or"
                f" under jobqueue.{self.kind} in ~/.config/dask/jobqueue.yaml"
            ) from None

    def _worker_flags(self) -> list[str]:
        http = ["--no-dashboard", "--dashboard-address", str(NO_HTTP["dashboard_address"])]
        return http + (self.lifetime.flags if self.lifetime else [])

    def _exports(self) -> list[str]:
        return [
            f"export {_variable(key)}={shlex.quote(str(value))}" for key, value in SETTINGS.items()
        ]


def _cluster_class(kind: str) -> Any:
    """Subclass a cluster of dask-jobqueue, so that `JobRenewal` can follow its jobs."""
    their_cluster: Any = CLUSTERS[kind]
    their_job: Any = their_cluster.job_cls
    serials = itertools.count()

    class Job(their_job):
        refusal: Exception | None = None  # what the batch system objected to

        async def start(self) -> None:
            self.log_folder = Path(self.log_directory or ".").absolute()
            try:
                await super().start()
            except (OSError, RuntimeError, ValueError) as error:
                self.refusal, self.status = error, Status.running  # or Dask would try again at once

        async def close(self) -> None:
            await super().close()
            self.status = Status.closed  # Dask asserts this, and dask-jobqueue leaves it out

    class BatchCluster(their_cluster):
        job_cls = Job

        def new_worker_spec(self) -> dict[str, Any]:
            """Give each job a new name. Dask reuses a lost one's, whose workers may come back."""
            return {f"job-{next(serials)}": spec for spec in super().new_worker_spec().values()}

    return BatchCluster


def _variable(setting: str) -> str:
    return "DASK_" + setting.replace(".", "__").replace("-", "_").upper()


def _even_split(cores: int, memory: int, footprint: int) -> int:
    """A number of processes that divides the cores: dask-jobqueue would leave the rest idle."""
    most = processes_within(cores, memory, footprint)
    return max(count for count in range(1, most + 1) if cores % count == 0)


def _key_folder() -> str:
    """Make the folder for the TLS keys, in the home folder, which a cluster's nodes share."""
    folder = cache_folder() / "keys"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder}: the workers' keys cannot be kept there ({error.strerror}); set"
            " dask-jobqueue's shared-temp-directory"
        ) from None
    return str(folder)
