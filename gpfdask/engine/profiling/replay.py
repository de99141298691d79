"""How long a graph of tasks takes on so many cores."""

import heapq
from collections.abc import Sequence


def replay(
    seconds: Sequence[float],
    dependencies: Sequence[Sequence[int]],
    cores: int,
    *,
    delays: Sequence[float] | None = None,
    dispatch: float = 0.0,
) -> float:
    """A free core takes the first task of the list that is ready, and holds it for its `seconds`.

    A task is ready its `delay` after its last dependency has ended, as when its inputs are fetched.
    The scheduler hands out one task at a time, and needs `dispatch` seconds for each.
    """
    if cores < 1:
        raise ValueError(f"tasks cannot run on {cores} cores")
    delays = [0.0] * len(seconds) if delays is None else delays
    dependents = _reversed(dependencies)
    unmet = [len(needed) for needed in dependencies]
    coming = sorted((delays[task], task) for task, count in enumerate(unmet) if not count)
    ready: list[int] = []
    running: list[tuple[float, int]] = []
    now = scheduler_free = 0.0
    while coming or running:
        now = min(heap[0][0] for heap in (coming, running) if heap)
        while running and running[0][0] <= now:
            for task in dependents[heapq.heappop(running)[1]]:
                unmet[task] -= 1
                if not unmet[task]:
                    heapq.heappush(coming, (now + delays[task], task))
        while coming and coming[0][0] <= now:
            heapq.heappush(ready, heapq.heappop(coming)[1])
        while ready and len(running) < cores:
            task, scheduler_free = heapq.heappop(ready), max(scheduler_free, now) + dispatch
            heapq.heappush(running, (scheduler_free + seconds[task], task))
    if any(unmet):
        raise ValueError("some tasks wait for each other")
    return now


def _reversed(dependencies: Sequence[Sequence[int]]) -> list[list[int]]:
    dependents: list[list[int]] = [[] for _ in dependencies]
    for task, needed in enumerate(dependencies):
        for other in needed:
            dependents[other].append(task)
    return dependents
