"""How work is stopped: by another thread, by Ctrl-C or a notebook's Stop, and within a task."""

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gpfdask.clusters.workers import own_worker
from gpfdask.errors import GpfdaskError

_given_up = ContextVar[threading.Event | None]("given up", default=None)


class RunCancelledError(GpfdaskError):
    """The run was cancelled, and left no output."""


class Cancellation:
    """Lets one thread stop a run that another is driving."""

    def __init__(self) -> None:
        self.is_asked = False
        self._wake: Callable[[], None] | None = None

    def ask(self) -> None:
        self.is_asked = True
        if wake := self._wake:
            wake()

    def check(self) -> None:
        if self.is_asked:
            raise RunCancelledError("the run was cancelled")

    @contextmanager
    def waking(self, wake: Callable[[], None]) -> Iterator[None]:
        """If the run is cancelled during the block, call `wake`, which is to end its wait."""
        self._wake = wake
        try:
            self.check()
            yield
        finally:
            self._wake = None


@contextmanager
def quiet_stop() -> Iterator[None]:
    """Have a stopped block free the workers' memory, and show one line in IPython."""
    try:
        yield
    except (KeyboardInterrupt, RunCancelledError) as stop:
        # A notebook keeps the last traceback, whose frames would keep their futures.
        traceback.clear_frames(stop.__traceback__)
        if isinstance(stop, KeyboardInterrupt):
            vars(stop)["_render_traceback_"] = _stopped
        raise


def _stopped() -> list[str]:
    return ["Stopped."]


def give_up_when(event: threading.Event) -> None:
    """Have the tasks of this thread, which is no worker's, end once the event is set."""
    _given_up.set(event)


def end_if_given_up() -> None:
    """For a long task to call now and then. Dask cannot stop a running task; it only marks it."""
    if (event := _given_up.get()) and event.is_set():
        raise RunCancelledError("the task was given up")
    if worker := own_worker():
        from distributed import Reschedule, Status

        is_closing = worker.status in (Status.closing, Status.closed)
        if is_closing or worker.state.tasks[worker.get_current_task()].state == "cancelled":
            raise Reschedule  # not an error, since the task may be wanted again meanwhile
