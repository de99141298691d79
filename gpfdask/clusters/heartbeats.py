"""Drops the workers of a node that has frozen, so that their work is done again elsewhere."""

import asyncio
from collections import Counter

from distributed import Scheduler, SchedulerPlugin

TICK = 1.0  # seconds


class HeartbeatWatch(SchedulerPlugin):
    """Removes a worker that has been silent for so many seconds in which the scheduler listened.

    Dask's own check goes by the clock, so it restarts every worker after Ctrl-Z on the scheduler.
    It also takes up to twice its limit.
    """

    name = "gpfdask-heartbeats"

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    async def start(self, scheduler: Scheduler) -> None:
        self.watching = asyncio.create_task(self._watch(scheduler))

    async def before_close(self) -> None:
        self.watching.cancel()

    async def _watch(self, scheduler: Scheduler) -> None:
        ticks = Counter[tuple[str, float]]()  # since each worker's last heartbeat
        while True:
            await asyncio.sleep(TICK)
            beats = [(address, worker.last_seen) for address, worker in scheduler.workers.items()]
            ticks = Counter({beat: ticks[beat] + 1 for beat in beats})
            for (address, _), count in ticks.items():
                if count * TICK > self.seconds:
                    # This also breaks off every fetch from it, and every call that waits for it.
                    await scheduler.remove_worker(address, stimulus_id=f"silent-{address}")
