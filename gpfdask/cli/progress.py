"""What a command shows while it runs: bars on a terminal; in a log, a line for each step."""

import gc
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from rich import progress
from rich.console import Console
from rich.table import Column

from gpfdask.engine.progress import Progress

COMPILE = "compile the kernels"

logger = logging.getLogger("gpfdask")


@contextmanager
def shown_progress() -> Iterator[Progress]:
    bars = _bars(Console(stderr=True, markup=False, highlight=False))
    steps: dict[str, progress.TaskID] = {}

    def show(step: str, done: int, total: int) -> None:
        if done == 0:
            steps[step] = bars.add_task(step, total=total)
        bars.update(steps[step], completed=done)
        if done == total and bars.disable:
            print(f"{step}: {bars.tasks[steps[step]].elapsed:.1f} s", file=sys.stderr)

    with bars, _notes(), event.install_listener("numba:compile", compiling := _Compiling(bars)):
        yield show
    if compiling.seconds and bars.disable:
        print(compiling.line, file=sys.stderr)


def _bars(console: Console) -> progress.Progress:
    # The name of a fused step grows with the number of samples.
    names = Column(max_width=max(console.width - 30, 20), no_wrap=True, overflow="ellipsis")
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False, table_column=names),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )


@contextmanager
def _notes() -> Iterator[None]:
    handler = logging.StreamHandler(sys.stderr)  # by now rich's, which prints above the bars
    handler.setFormatter(logging.Formatter("Note: %(message)s"))
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


class _Compiling(event.Listener):
    """Shows as a step the time in which this process compiles kernels that other steps need."""

    def __init__(self, bars: progress.Progress) -> None:
        self.bars = bars
        self.row: progress.TaskID | None = None
        self.depth = 0  # numba compiles one kernel at a time, and its helpers within it
        self.started = self.seconds = 0.0

    def on_start(self, _: event.Event) -> None:
        if self.row is None:
            logger.warning("Compiling for this machine, for up to a minute. Later runs need not.")
            self.row = self.bars.add_task(COMPILE, total=None)
        if not self.depth:
            self.started = time.perf_counter()
        self.depth += 1

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
        if not self.depth and self.row is not None:
            self.seconds += time.perf_counter() - self.started
            self.bars.update(self.row, advance=1, description=self.line)
            gc.freeze()  # numba keeps much, which every later collection would visit

    @property
    def line(self) -> str:
        return f"{COMPILE}: {self.seconds:.1f} s"
