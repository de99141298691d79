"""Blocked-time analysis, after Ousterhout et al. (NSDI 2015): replay a run without its waits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.engine.profiling.replay import replay

WHOLE_RUN = "whole run"
FIGURES = "start", "end", "seconds", "disk", "network", "spill", "fetch", "cores"
SCENARIOS = {  # whether the waits for the disk, and for the network, stay in
    "replayed": (True, True),
    "without_disk": (False, True),
    "without_network": (True, False),
    "without_either": (False, False),
}


class Step(NamedTuple):
    """Tasks that the run waited for together. Times are in seconds from the start of the run."""

    name: str
    start: float
    end: float
    disk: float = 0.0  # the client's own wait, since the step before ended


def blocked_time(tasks: pd.DataFrame, steps: Sequence[Step], cores: int | None) -> pd.DataFrame:
    """A row for each step, with the client's time before it, and a last row for the whole run."""
    by_step = _graphs(tasks)
    overhead = sum(graph.idle() for graph in by_step.values()) / max(len(tasks), 1)
    rows, before = [], 0.0
    for number, step in enumerate(steps):
        graph, seconds, before = by_step.get(number), step.end - before, step.end
        client = max(seconds - graph.span, 0.0) if graph else seconds
        times = [
            (client if disk else max(client - step.disk, 0.0))
            + (graph.replayed(cores, overhead, disk, network) if graph else 0.0)
            for disk, network in SCENARIOS.values()
        ]
        rows.append([seconds, client, *times])
    table = pd.DataFrame(rows, columns=["seconds", "client", *SCENARIOS], dtype=float)
    table.loc[len(table)] = table.sum()
    table.index = pd.Index([*(step.name for step in steps), WHOLE_RUN], name="step")
    for saving, scenario in {"disk": "without_disk", "network": "without_network"}.items():
        table[f"{saving}_saving"] = (table["replayed"] - table[scenario]).clip(lower=0)
    return table


def _graphs(tasks: pd.DataFrame) -> dict[int, "_Graph"]:
    """Each step's graph, on arrays: a frame for each would hold up the end of every run."""
    tasks = tasks.sort_values("start")
    before = tasks.groupby(["step_number", "worker", "thread"])["end"].shift()
    columns = {name: tasks[name].to_numpy(float) for name in FIGURES}
    columns |= {"task": tasks.index.to_numpy(), "thread_free": before.to_numpy(float)}
    needs = pa.array(tasks["dependencies"]).to_pylist()
    return {
        number: _Graph(
            {name: column[rows] for name, column in columns.items()}, [needs[row] for row in rows]
        )
        for number, rows in tasks.groupby("step_number").indices.items()
    }


class _Graph:
    """The tasks of one step, in the order in which they started."""

    def __init__(self, tasks: dict[str, np.ndarray], needs: list[list[int]]) -> None:
        self.tasks = tasks
        self.span = tasks["end"].max() - tasks["start"].min()
        place = {task: place for place, task in enumerate(tasks["task"].tolist())}
        self.dependencies = [
            [place[other] for other in needed if other in place]  # earlier steps are over
            for needed in needs
        ]
        self._replays: dict[tuple[bytes, bytes], float] = {}

    def idle(self) -> float:
        """The scheduler's overhead: the time for which a task was ready, and its thread free."""
        tasks, ends = self.tasks, self.tasks["end"].tolist()
        first = tasks["start"].min()
        ready = [max([ends[task] for task in needed] or [first]) for needed in self.dependencies]
        gaps = tasks["start"] - np.fmax(ready + tasks["fetch"], tasks["thread_free"])
        return max(gaps.clip(min=0).sum() - tasks["spill"].sum(), 0.0)

    def replayed(self, cores: int | None, overhead: float, disk: bool, network: bool) -> float:
        tasks = self.tasks
        seconds = tasks["seconds"] + overhead + (tasks["spill"] if disk else -tasks["disk"])
        seconds -= 0 if network else tasks["network"]
        delays = tasks["fetch"] * network
        key = seconds.tobytes(), delays.tobytes()
        if key not in self._replays:  # many steps wait for nothing
            cores = cores or round(tasks["cores"].mean())
            self._replays[key] = replay(
                seconds.tolist(), self.dependencies, cores, delays=delays.tolist()
            )
        return self._replays[key]
