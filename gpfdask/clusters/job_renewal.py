"""Replaces batch jobs that die, and those near their walltime, which hand their results on."""

import asyncio
import logging
import math
import re
import time
from dataclasses import dataclass
from typing import Any

from distributed import Adaptive

from gpfdask.clusters.capacity import PlannedClient
from gpfdask.clusters.job_status import JobStatus, describe_log, status_of
from gpfdask.errors import InputError

MINUTE, HOUR, DAY = 60, 3600, 86400
LOST_AFTER = 10  # seconds: enough for a nanny to restart a worker, and before Dask's own 15
IDLE_CHECKS = 120  # a second apart. A job is kept over a lull, since the next one has to queue
FAILED_STARTS = 3  # so many in a row end the run, unless it has workers
PAUSE = 5 * MINUTE  # if it has, a job that fails to start is replaced only after this

# The units of a walltime of one, two and three numbers.
CLOCK = [(1,), (MINUTE, 1), (HOUR, MINUTE, 1)]
FROM_HOURS = [(HOUR,), (HOUR, MINUTE), (HOUR, MINUTE, 1)]
UNITS = {"slurm": [(MINUTE,), *CLOCK[1:]], "lsf": [(MINUTE,), *FROM_HOURS[1:]], "oar": FROM_HOURS}


@dataclass(frozen=True)
class Lifetime:
    """How long a job's workers may live, in seconds."""

    walltime: int

    @staticmethod
    def within(walltime: str | int | None, kind: str) -> "Lifetime | None":
        """Parse a walltime as that kind of batch system spells it. None means no limit."""
        if str(walltime).lower() in ("none", "infinite", "unlimited"):
            return None
        if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", str(walltime))):
            raise InputError(f"'{walltime}' is not a walltime, such as 04:00:00")
        days, numbers = match[1], list(map(int, match[2].split(":")))
        units = (FROM_HOURS if days else UNITS.get(kind, CLOCK))[len(numbers) - 1]
        seconds = sum(number * unit for number, unit in zip(numbers, units, strict=True))
        return Lifetime(total) if (total := int(days or 0) * DAY + seconds) else None

    @property
    def margin(self) -> int:
        """The seconds that are allowed for a job to start, and to hand its results over."""
        return min(self.walltime // 4, 5 * MINUTE)

    @property
    def flags(self) -> list[str]:
        stagger = self.margin // 5  # so that workers do not all leave at once
        lifetime = self.walltime - self.margin - stagger
        return ["--lifetime", f"{lifetime}s", "--lifetime-stagger", f"{stagger}s"]

    @property
    def prime(self) -> float:
        """The age at which a job's successor is submitted."""
        return self.walltime - 2.5 * self.margin


@dataclass
class _History:
    """What has been seen of one job, by the monotonic clock."""

    submitted: float
    connected: float | None = None
    expires: float = math.inf  # then it is cancelled, unless a worker of it is there
    next_query: float = 0.0
    was_listed: bool = False

    @property
    def is_awaited(self) -> bool:
        return self.connected is None and self.expires == math.inf


class JobRenewal(Adaptive):
    """Scales the cluster with the work, and replaces jobs that have ended or soon will.

    Dask's own class waits until a job has gone, and never replaces one of several processes,
    nor one that has died before it connected.
    """

    cluster: Any

    def __init__(
        self,
        cluster: Any,
        client: PlannedClient,
        kind: str,
        processes: int,
        lifetime: Lifetime | None,
        **options: Any,
    ) -> None:
        self.client = client
        self.kind, self.processes, self.lifetime = kind, processes, lifetime
        self.jobs: dict[str, _History] = {}
        self.failed_starts = 0  # since a job last connected
        self.was_refused = False
        self.failure: str | None = None  # why no more jobs are submitted
        options |= {"interval": "1s", "wait_count": IDLE_CHECKS}
        if processes > 1:  # the workers of a job can only leave together
            options["worker_key"] = _job_of_worker
        super().__init__(cluster, **options)

    async def target(self) -> int:
        now = time.monotonic()
        self._observe(now)
        await self._query_one(now)
        if self.failure:
            await self.client.give_up(self.failure)
            await self.cluster.scale_down(list(self.jobs))
            return 0
        await self._cancel_expired(now)
        wanted = min(max(await super().target(), self.processes), len(self.client.planned_workers))
        return wanted + self.processes * sum(self._is_ending(x, now) for x in self.jobs.values())

    def _observe(self, now: float) -> None:
        self.jobs = {name: self.jobs.get(name) or _History(now) for name in self.cluster.workers}
        present = set(map(_job_of, self.observed)) if self.processes > 1 else self.observed
        for name, job in self.jobs.items():
            if name in present:
                job.expires = now + LOST_AFTER
                if job.connected is None:
                    job.connected, self.failed_starts = now, 0
            elif job.is_awaited and (refusal := self.cluster.workers[name].refusal):
                job.expires = now + LOST_AFTER  # as over a quota: another try in a while
                if not self.was_refused:
                    logging.getLogger("gpfdask").warning(
                        f"{self.kind} refused a job, and is asked again and again: {refusal}"
                    )
                self.was_refused = True

    async def _query_one(self, now: float) -> None:
        """Ask after a job that has yet to connect: often at first, and then once a minute."""
        due = [name for name, job in self.jobs.items() if job.is_awaited and job.next_query <= now]
        if not due:
            return
        name = min(due, key=lambda name: self.jobs[name].next_query)
        job, submitted = self.jobs[name], self.cluster.workers[name]
        job.next_query = now + min(max(now - job.submitted, 2), MINUTE)
        status = await asyncio.to_thread(status_of, self.kind, submitted.job_id)
        job.was_listed |= status is JobStatus.LISTED
        if status is JobStatus.ENDED or (status is JobStatus.UNKNOWN and job.was_listed):
            log = describe_log(self.kind, submitted.job_id, submitted.log_folder)
            self._failed_to_start(job, f"{submitted.job_id} ended before it connected. {log}", now)

    def _failed_to_start(self, job: _History, report: str, now: float) -> None:
        self.failed_starts += 1
        is_repeated = self.failed_starts >= FAILED_STARTS
        job.expires = now + (PAUSE if is_repeated else 0)
        if is_repeated and not self.observed:
            self.failure = f"{self.failed_starts} jobs in a row gave no worker. Job {report}"
        else:
            logging.getLogger("gpfdask").warning(f"Job {report}")

    async def _cancel_expired(self, now: float) -> None:
        expired = {name: job for name, job in self.jobs.items() if job.expires < now}
        for name, job in expired.items():
            del self.jobs[name]
            submitted = self.cluster.workers.get(name)
            if submitted and job.connected is not None and not self._is_ending(job, now):
                logging.getLogger("gpfdask").warning(
                    f"Job {submitted.job_id} has died, or no longer answers. It is cancelled,"
                    " and its work is done again"
                )
        if expired:
            await self.cluster.scale_down(list(expired))

    def _is_ending(self, job: _History, now: float) -> bool:
        if self.lifetime is None or job.connected is None:
            return False
        return now - job.connected > self.lifetime.prime


def _job_of(name: Any) -> str:
    return name.rpartition("-")[0]


def _job_of_worker(worker: Any) -> str:
    return _job_of(worker.name)
