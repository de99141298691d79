"""Where the time went: computing, waiting for the disk or the network, or idle."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gpfdask.engine.profiling.blocked_time import WHOLE_RUN, Step
from gpfdask.engine.profiling.summaries import utilization
from gpfdask_widgets.assets import duration
from gpfdask_widgets.blocks import CENTRED, Axis, Block, chart, marks, remark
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
ROW_PIXELS, LETTERS_ACROSS = 26, 100
SECONDS = Axis("Seconds from the start", 0)


def blocked_time(subject: Subject) -> list[Block]:
    tasks, steps = subject.record.tasks, list(subject.record.steps)
    if tasks.empty:
        return [remark("No task has finished yet.")]
    seconds = max(tasks.end.max(), subject.record.seconds)
    blocks = [_timeline(tasks, steps, seconds), _utilization(tasks, seconds)]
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
    """The tasks of each worker or, if there are few threads, of each thread."""
    tasks = tasks[["thread", "start", "end", "seconds", "compile", "disk", "network"]].assign(
        worker=pd.factorize(tasks.worker)[0] + 1
    )
    threads = tasks.groupby(["worker", "thread"])
    if threads.ngroups <= MOST_THREADS:
        return {f"worker {worker}, thread {one + 1}": own for (worker, one), own in threads}
    return {f"worker {worker}": own for worker, own in tasks.groupby("worker")}


def _steps(steps: Sequence[Step], seconds: float) -> list[Block]:
    boxes = marks(
        "quad",
        GREEN,
        "step",
        left=[step.start for step in steps],
        right=[step.end for step in steps],
        bottom=-0.4,
        top=0.4,
        fill_alpha=0.25,
        tip=[f"{step.name}: {duration(step.end - step.start)}" for step in steps],
    )
    room = {step: int((step.end - step.start) / seconds * LETTERS_ACROSS) for step in steps}
    names = {step: _shortened(step.name, letters) for step, letters in room.items() if letters > 4}
    middles = [(step.start + step.end) / 2 for step in names]
    return [boxes, marks("text", INK, x=middles, y=0, text=list(names.values()), **CENTRED)]


def _shortened(name: str, letters: int) -> str:
    return name if len(name) <= letters else f"{name[: letters - 1]}…"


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
    names = [_shortened(name, 36) for name in steps.index]
    return _with_rows(title, Axis("Seconds, of the longest steps", 0), names, layers)


def _bars(seconds: pd.Series, rows: np.ndarray, height: float, color: str, legend: str) -> Block:
    tips = [f"{step}, {legend}: {value:.2f} s" for step, value in seconds.items()]
    return marks(
        "hbar", color, legend, y=rows, right=seconds, height=height, tip=tips, line_alpha=0
    )


def _with_rows(title: str, x: Axis, names: Sequence[str], layers: Sequence[Block]) -> Block:
    """Rows lie at 0, -1, -2 ..., so that the first is on top."""
    y = Axis("", 0.5 - len(names), 0.5, {-row: name for row, name in enumerate(names)})
    return chart(title, x, y, layers, 50 + ROW_PIXELS * len(names))
