"""Where the time went: computing, waiting for the disk or the network, or idle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from dask.utils import natural_sort_key

from gpfdask.engine.profiling.blocked_time import WHOLE_RUN, Step
from gpfdask.engine.profiling.summaries import seconds_by_state, utilization
from gpfdask_widgets.assets import duration
from gpfdask_widgets.blocks import CENTRED, Axis, Block, chart, marks, remark, table
from gpfdask_widgets.colors import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY
from gpfdask_widgets.subject import Subject

STATES = {
    "computing": BLUE,
    "compiling": SKY,
    "disk": ORANGE,
    "network": PURPLE,
    "idle": f"{GREY}40",
}
SAVINGS = {
    "disk_saving": ("a perfect disk", ORANGE),
    "network_saving": ("a perfect network", PURPLE),
}
BINS = 120
MOST_THREADS, MOST_WORKERS, MOST_STEPS = 8, 24, 10  # that get a row of their own
ROW_PIXELS = 26
SECONDS = Axis("Seconds from the start", 0)


def blocked_time(subject: Subject) -> list[Block]:
    tasks, steps = subject.record.tasks, list(subject.record.steps)
    if tasks.empty:
        return [remark("No task has finished yet.")]
    seconds = max(tasks.end.max(), subject.record.seconds)
    blocks = [_timeline(tasks, steps, seconds), _utilization(tasks, seconds)]
    blocks.append(_seconds_of_workers(tasks))
    if subject.is_live:
        return [*blocks, remark("What a perfect disk or network would save is found at the end.")]
    return [*blocks, _savings(subject.blocked_time)]


def _timeline(tasks: pd.DataFrame, steps: Sequence[Step], seconds: float) -> Block:
    lanes = _lanes(tasks)
    shown = list(lanes)[:MOST_WORKERS]
    shares = pd.concat(
        utilization(lanes[name], seconds, lanes[name].thread.nunique(), BINS).assign(
            base=-row - 0.4
        )
        for row, name in enumerate(shown, 1)
    )
    layers = [*_steps(steps, seconds), *_stacked(shares, shares.base, 0.8)]
    title = "Timeline" if len(shown) == len(lanes) else f"Timeline of {len(shown)} of the workers"
    return _with_rows(title, SECONDS, ["steps", *shown], layers)


def _lanes(tasks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The tasks of each worker or, if there are few threads, of each thread.

    Both have the names that `record.tasks` gives them.
    """
    tasks = tasks[["worker", "thread", "start", "end", "seconds", "compile", "disk", "network"]]
    tasks = tasks.sort_values("worker", key=_in_natural_order, kind="stable")
    threads = tasks.groupby(["worker", "thread"], sort=False)
    if threads.ngroups <= MOST_THREADS:
        lanes = {f"worker {worker}, thread {thread}": own for (worker, thread), own in threads}
        return dict(sorted(lanes.items()))
    return {f"worker {worker}": own for worker, own in tasks.groupby("worker", sort=False)}


def _in_natural_order(names: pd.Series) -> pd.Series:
    """A key for sorting, by which "job-9" comes before "job-10"."""
    return names.cat.reorder_categories(sorted(names.cat.categories, key=natural_sort_key))


def _steps(steps: Sequence[Step], seconds: float) -> list[Block]:
    starts, ends = np.array([(step.start, step.end) for step in steps]).reshape(-1, 2).T
    tips = [f"{step.name}: {duration(step.end - step.start)}" for step in steps]
    edges = {"left": starts, "right": ends, "bottom": -0.4, "top": 0.4}
    names = {"text": [step.name for step in steps], "room": (ends - starts) / seconds}
    return [
        marks("quad", GREEN, "step", **edges, fill_alpha=0.25, tip=tips),
        marks("text", INK, x=(starts + ends) / 2, y=0, **names, **CENTRED),
    ]


def _seconds_of_workers(tasks: pd.DataFrame) -> Block:
    """The blocked seconds themselves, whether or not other work hid them."""
    states = seconds_by_state(tasks)
    columns = {
        "Computing": states["computing"],
        "Compiling": states["compiling"],
        "Blocked on disk": states["disk"],
        "Blocked on network": states["network"],
        "Spilling": tasks["spill"],
        "Fetching inputs": tasks["fetch"],
    }
    rows = pd.DataFrame(columns).groupby(_in_natural_order(tasks["worker"])).sum()
    rows.index = rows.index.astype(str)
    if len(rows) > 1:
        rows = pd.concat([rows.sum().to_frame("all").T, rows])
    rows = rows.round(2).rename_axis("Worker").reset_index()
    return table("Seconds of each worker", rows, note="summed over its threads")


def _utilization(tasks: pd.DataFrame, seconds: float) -> Block:
    cores = int(tasks.cores.max())
    layers = _stacked(utilization(tasks, seconds, cores, BINS), 0, 100)
    axis = Axis("Share of the cores (%)", 0, 100)
    return chart(f"Utilisation of the cores, {cores:,} in all", SECONDS, axis, layers, 180)


def _stacked(shares: pd.DataFrame, base: pd.Series | float, height: float) -> list[Block]:
    layers = []
    for state, color in STATES.items():
        top = base + shares[state] * height
        edges = {"left": shares.start, "right": shares.end, "bottom": base, "top": top}
        layers.append(marks("quad", color, state, **edges, line_alpha=0))
        base = top
    return layers


def _savings(blocked: pd.DataFrame) -> Block:
    whole, steps = blocked.loc[WHOLE_RUN], blocked.drop(WHOLE_RUN)
    steps = steps.iloc[np.sort(np.argsort(-steps.seconds.to_numpy())[:MOST_STEPS])]
    rows = -np.arange(len(steps))
    layers = [_bars(steps.seconds, rows, 0.8, f"{GREY}70", "time taken")]
    for (column, (cause, color)), offset in zip(SAVINGS.items(), (0.2, -0.2), strict=True):
        layers.append(_bars(steps[column], rows + offset, 0.4, color, f"saved by {cause}"))
    savings = ", ".join(f"{cause} {duration(whole[key])}" for key, (cause, _) in SAVINGS.items())
    title = f"The most that could be saved, of {duration(whole.seconds)}: {savings}"
    return _with_rows(title, Axis("Seconds, of the longest steps", 0), list(steps.index), layers)


def _bars(seconds: pd.Series, rows: np.ndarray, height: float, color: str, legend: str) -> Block:
    tips = [f"{step}, {legend}: {value:.2f} s" for step, value in seconds.items()]
    return marks(
        "hbar", color, legend, y=rows, right=seconds, height=height, tip=tips, line_alpha=0
    )


def _with_rows(title: str, x: Axis, names: Sequence[str], layers: Sequence[Block]) -> Block:
    """Rows lie at 0, -1, -2 ..., so that the first is on top."""
    y = Axis("", 0.5 - len(names), 0.5, {-row: name for row, name in enumerate(names)})
    return chart(title, x, y, layers, 50 + ROW_PIXELS * len(names))
