"""Tables that sum up the rows of a run's tasks."""

import numpy as np
import pandas as pd
import pyarrow as pa

SEND, RECEIVE = "send: ", "receive: "  # how the first and the last tasks of a shuffle are named
STRAGGLER_FACTOR = 1.5  # times the median, as in Ousterhout et al.
STRAGGLER_MARGIN = 0.05  # seconds; less is the noise of sharing the GIL
FEWEST_PEERS = 3  # tasks in a group, for its median to say what is usual


def without_compiling(tasks: pd.DataFrame) -> pd.DataFrame:
    return tasks.assign(seconds=tasks["seconds"] - tasks["compile"], compile=0.0)


def stragglers(tasks: pd.DataFrame) -> pd.DataFrame:
    """The tasks that took far longer than the median of their group, the worst first.

    Their `seconds` leave out compiling, which falls on whichever task needs a kernel first.
    """
    tasks = without_compiling(tasks)
    groups = tasks.groupby(["step_number", "group"])["seconds"]
    median = groups.transform("median")
    is_slow = tasks["seconds"] > np.maximum(STRAGGLER_FACTOR * median, median + STRAGGLER_MARGIN)
    is_slow &= groups.transform("size") >= FEWEST_PEERS
    return tasks.assign(median=median)[is_slow].sort_values("seconds", ascending=False)


def skew(tasks: pd.DataFrame) -> pd.DataFrame:
    """For each step, how even the tasks are of the group that does most of its work."""
    keys, tasks = ["step_number", "group"], without_compiling(tasks)
    groups = tasks.groupby(keys).agg(
        step=("step", "first"),
        tasks=("seconds", "size"),
        seconds=("seconds", "sum"),
        median=("seconds", "median"),
        longest=("seconds", "max"),
    )
    main = groups.loc[groups.groupby("step_number")["seconds"].idxmax()]
    slow = stragglers(tasks).groupby(keys)["number"].agg(list).to_dict()
    main["skew"] = main["longest"] / main["median"]
    main["stragglers"] = [slow.get(key, []) for key in main.index]
    return main.reset_index("group").astype({"step": str, "group": str}).set_index("step")


def seconds_by_state(tasks: pd.DataFrame) -> dict[str, pd.Series]:
    """How each task's seconds divide."""
    others = {"compiling": tasks["compile"], "disk": tasks["disk"], "network": tasks["network"]}
    return {"computing": tasks["seconds"] - sum(others.values()), **others}


def utilization(tasks: pd.DataFrame, seconds: float, cores: int, bins: int) -> pd.DataFrame:
    """The share of the cores in each state over time. A task's waits are spread over its span."""
    edges = np.linspace(0, max(seconds, 1e-9), bins + 1)
    parts = seconds_by_state(tasks)
    table = pd.DataFrame({"start": edges[:-1], "end": edges[1:]})
    for state, part in parts.items():
        rate = (part / tasks["seconds"]).fillna(0).to_numpy()
        spent = _ramps(tasks["start"], rate, edges) - _ramps(tasks["end"], rate, edges)
        table[state] = (np.diff(spent) / np.diff(edges) / cores).clip(0, 1)
    return table.assign(idle=(1 - table[list(parts)].sum(axis=1)).clip(lower=0))


def _ramps(times: pd.Series, rates: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """At each edge, the sum of rate * (edge - time) over the times before it."""
    first_edge = np.searchsorted(edges, times)
    slope, offset = (
        np.bincount(first_edge, weights, len(edges) + 1)[:-1].cumsum()
        for weights in (rates, rates * times.to_numpy())
    )
    return slope * edges - offset


def shuffles(tasks: pd.DataFrame) -> pd.DataFrame:
    """What each shuffle moved, and the time of all its tasks."""
    members = tasks.assign(name=_shuffle_names(tasks)).dropna(subset="name").sort_values("start")
    table = members.groupby(["step_number", "name"], sort=False).agg(
        step=("step", "first"),
        tasks=("seconds", "size"),
        bytes=("shuffled_bytes", "sum"),
        seconds=("seconds", "sum"),
        start=("start", "min"),
        end=("end", "max"),
    )
    return table.reset_index("name").reset_index(drop=True)


def _shuffle_names(tasks: pd.DataFrame) -> list[str | None]:
    """The tasks between sending and receiving are found through the graph."""
    names: list[str | None] = []
    under_way: dict[int, str] = {}
    dependencies = pa.array(tasks["dependencies"]).to_pylist()
    for task, (group, needed) in enumerate(zip(tasks["group"].tolist(), dependencies, strict=True)):
        inherited = next((under_way[other] for other in needed if other in under_way), None)
        names.append(name := group.removeprefix(SEND) if group.startswith(SEND) else inherited)
        if name and not group.startswith(RECEIVE):
            under_way[task] = name
    return names


def partition_seconds(tasks: pd.DataFrame) -> pd.DataFrame:
    """By rank: the seconds in all, and in each step that worked on partitions, less compiling."""
    own = without_compiling(tasks).dropna(subset="partition")
    own = own.astype({"step": str, "partition": int})
    by_step = own.groupby(["partition", "step"])["seconds"].sum().unstack()
    table = by_step.reindex(columns=own["step"].unique()).add_prefix("seconds: ")
    table.insert(0, "seconds", table.sum(axis=1))
    return table.rename_axis(index="rank", columns=None)


def process_seconds(tasks: pd.DataFrame, sections: pd.DataFrame) -> pd.Series:
    """What a fused task spends outside its sections stays with its stage as a whole."""
    named = sections.groupby("task")["seconds"].sum().reindex(tasks.index, fill_value=0)
    rest = (tasks["seconds"] - named).set_axis(tasks["process"].astype(str))
    both = pd.concat([rest, sections.set_index("section")["seconds"]])
    return both.groupby(level=0, sort=False).sum().rename_axis("process")
