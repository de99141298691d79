"""What watches a computation: its record, its progress, and the way to cancel it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from gpfdask.engine.cancellation import Cancellation, quiet_stop
from gpfdask.engine.plan import Plan
from gpfdask.engine.progress import Progress, progress_bar
from gpfdask.engine.record import RunRecord


@dataclass
class Monitor:
    record: RunRecord
    progress: Progress
    cancellation: Cancellation
    is_profiled: bool  # tasks are measured only for a record that somebody has asked for
    process: str = ""  # whose work the tasks are recorded as
    start: float = field(default_factory=time.time)

    def report(self, step: str, done: int, total: int) -> None:
        """Show how far the work is. It raises if the work has been cancelled."""
        self.cancellation.check()
        self.progress(step, done, total)


class _OfThread(threading.local):
    """Holds a thread's monitor. Dask would carry a ContextVar into the tasks."""

    monitor: Monitor | None = None


_current = _OfThread()


@contextmanager
def recording(
    record: RunRecord, progress: Progress | None = None, cancellation: Cancellation | None = None
) -> Iterator[Monitor]:
    """Put all that this thread computes in the block into one record.

    Within another such block, it shares that one's progress and cancellation.
    """
    if outer := _current.monitor:
        progress, cancellation = progress or outer.progress, cancellation or outer.cancellation
    with quiet_stop(), nullcontext(progress) if progress else progress_bar() as shown:
        _current.monitor = Monitor(record, shown, cancellation or Cancellation(), is_profiled=True)
        try:
            yield _current.monitor
        finally:
            _current.monitor = outer


def is_recording() -> bool:
    """Whether this thread's work goes into a record that somebody has asked for."""
    return _current.monitor is not None


@contextmanager
def monitored() -> Iterator[Monitor]:
    """The monitor of the `recording` that is going on, or else one that only shows a bar."""
    if _current.monitor:
        yield _current.monitor
        return
    with quiet_stop(), progress_bar() as bar:
        yield Monitor(RunRecord(Plan(())), bar, Cancellation(), is_profiled=False)
