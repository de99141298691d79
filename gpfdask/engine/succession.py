"""Replaces batch jobs before their walltime, so that each can hand its results to another."""

import re
import time
from dataclasses import dataclass
from typing import Any

from distributed import Adaptive

from gpfdask.errors import InputError

MINUTE, HOUR, DAY = 60, 3600, 86400
LOST_AFTER = 10  # seconds: enough for a nanny to restart a worker, and before Dask's own 15
IDLE_CHECKS = 120  # a second apart. A job is kept over a lull, since the next one has to queue

# The units of a walltime of one, two and three numbers.
CLOCK = [(1,), (MINUTE, 1), (HOUR, MINUTE, 1)]
FROM_HOURS = [(HOUR,), (HOUR, MINUTE), (HOUR, MINUTE, 1)]
UNITS = {"slurm": [(MINUTE,), *CLOCK[1:]], "lsf": [(MINUTE,), *FROM_HOURS[1:]], "oar": FROM_HOURS}


@dataclass(frozen=True)
class Lifetime:
    """Of a job's workers, in seconds."""

    walltime: int

    @staticmethod
    def within(walltime: str | int | None, kind: str) -> "Lifetime | None":
        """From a walltime as that kind of batch system spells it."""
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
        """For starting, and for handing the results over."""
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


class Succession(Adaptive):
    """Scales with the work. Jobs that are about to end, or have ended, do not count.

    Dask's own class waits until a job has gone, and never replaces one of several processes.
    """

    cluster: Any

    def __init__(self, cluster: Any, lifetime: Lifetime | None, **options: Any) -> None:
        self.lifetime = lifetime
        self.processes = len(next(iter(cluster.worker_spec.values())).get("group", [""]))
        self.first_seen: dict[str, float] = {}  # by job
        self.last_seen: dict[str, float] = {}
        options |= {"interval": "1s", "wait_count": IDLE_CHECKS}
        if self.processes > 1:  # the workers of a job can only leave together
            options["worker_key"] = _job_of_worker
        super().__init__(cluster, **options)

    async def safe_target(self) -> int:
        now = time.monotonic()
        for name in self.observed:
            job = _job_of(name) if self.processes > 1 else name
            self.first_seen.setdefault(job, now)
            self.last_seen[job] = now
        for job, submitted in self.cluster.workers.items():
            if submitted.job_id is None:  # refused, as over a quota: another try in a while
                self.last_seen.setdefault(job, now)
        await self._drop([job for job, seen in self.last_seen.items() if now - seen > LOST_AFTER])
        ages = [now - seen for seen in self.first_seen.values()]
        ending = sum(age > self.lifetime.prime for age in ages) if self.lifetime else 0
        return await super().safe_target() + ending * self.processes

    async def _drop(self, jobs: list[str]) -> None:
        for job in jobs:
            del self.last_seen[job]
            self.first_seen.pop(job, None)
        if jobs:
            await self.cluster.scale_down(jobs)


def _job_of(name: Any) -> str:
    return name.rpartition("-")[0]


def _job_of_worker(worker: Any) -> str:
    return _job_of(worker.name)
