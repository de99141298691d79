"""How far the work is: the bar that a notebook or a terminal shows, and reports from workers."""

import contextlib
import contextvars
import functools
import shutil
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import dask

from gpfdask.engine.cancellation import RunCancelledError

if TYPE_CHECKING:
    from distributed import Client

Progress = Callable[[str, int, int], None]  # of a step's name, its tasks done, and their total
Draw = Callable[[str], None]  # puts a line in the place of the one before

SETTING = "gpfdask.progress"
DELAY, INTERVAL = 2.0, 0.5  # seconds before the bar appears, and between its updates
BAR_WIDTH = 24


def no_progress(step: str, done: int, total: int) -> None:
    """Progress that nobody watches."""


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress]:
    """Show a bar if the block takes long and somebody waits for it. The bar leaves no trace."""
    if not (draw := _screen()):
        yield no_progress
        return
    bar = _Bar(draw)
    # A kernel tells by the context which cell an output belongs to.
    drawing = threading.Thread(target=contextvars.copy_context().run, args=[bar.show], daemon=True)
    drawing.start()
    try:
        yield bar.report
    finally:
        bar.is_over.set()
        drawing.join()


class _Bar:
    def __init__(self, draw: Draw) -> None:
        self.is_over = threading.Event()
        self._draw, self._start = draw, time.monotonic()
        self._latest = "start", 0, 1

    def report(self, step: str, done: int, total: int) -> None:
        self._latest = step, done, total

    def show(self) -> None:
        if self.is_over.wait(DELAY):
            return
        self._draw(self._line())
        while not self.is_over.wait(INTERVAL):
            self._draw(self._line())
        self._draw("")

    def _line(self) -> str:
        step, done, total = self._latest
        bar = ("█" * (BAR_WIDTH * done // max(total, 1))).ljust(BAR_WIDTH, "░")
        return f"{bar} {time.monotonic() - self._start:.0f} s  {step}: {done:,} of {total:,}"


def _screen() -> Draw | None:
    """Where the bar goes. Nobody waits for work in the background, or looks at a log."""
    is_awaited = threading.current_thread() is threading.main_thread()
    if not (is_awaited and dask.config.get(SETTING, True)):
        return None
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        return _CellOutput()
    return _draw_in_terminal if sys.stderr and sys.stderr.isatty() else None


class _CellOutput:
    """Draws in a cell, as plain text. A widget would be an error message in a saved notebook."""

    def __init__(self) -> None:
        self._handle: Any = None

    def __call__(self, line: str) -> None:
        from IPython.display import display  # which only a notebook has

        if self._handle is None:
            self._handle = display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._handle.update({"text/plain": line}, raw=True)


def _draw_in_terminal(line: str) -> None:
    """Draw over the present line, and leave the cursor at its start for any message."""
    sys.stderr.write(f"\x1b[K{line[: shutil.get_terminal_size().columns - 1]}\r")
    sys.stderr.flush()


@contextlib.contextmanager
def relayed(client: "Client", progress: Progress) -> Iterator[Progress]:
    """Yield a function for one long task to call, whose calls reach `progress` here."""

    def hear(event: tuple[float, tuple[str, int, int]]) -> None:
        with contextlib.suppress(RunCancelledError):  # the thread that waits will see to that
            progress(*event[1])

    client.subscribe_topic(topic := f"progress-{uuid.uuid4().hex}", hear)
    try:
        yield functools.partial(_tell, topic)
    finally:
        client.unsubscribe_topic(topic)


def _tell(topic: str, step: str, done: int, total: int) -> None:
    from distributed import get_worker

    get_worker().log_event(topic, (step, done, total))
