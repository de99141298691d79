"""Times numba's compiling in this process, so that it is not taken for slow work.

numba compiles a kernel, or loads it from the cache, under one lock. Waiting for that counts too.
"""

import threading
import time

from numba.core import event

NOTICEABLE = 1.0  # seconds; loading a kernel from the cache takes less


class _Timer:
    """Sums the time in which at least one of some nested or overlapping spans is open."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open, self._since, self._closed_seconds = 0, 0.0, 0.0

    def start(self) -> None:
        with self._lock:
            self._since = self._since if self._open else time.monotonic()
            self._open += 1

    def stop(self) -> None:
        with self._lock:
            if self._open == 1:
                self._closed_seconds += time.monotonic() - self._since
            self._open = max(self._open - 1, 0)  # this module may be imported within a span

    def read(self) -> tuple[float, float]:
        """The seconds of the spans that are over, and of the one that is open."""
        with self._lock:
            return self._closed_seconds, time.monotonic() - self._since if self._open else 0.0


class _ThreadTimer(_Timer, threading.local):
    """A timer of its own in each thread."""


_process, _thread = _Timer(), _ThreadTimer()


class _Listener(event.Listener):
    def on_start(self, event: event.Event) -> None:
        _process.start()
        _thread.start()

    def on_end(self, event: event.Event) -> None:
        _process.stop()
        _thread.stop()


event.register("numba:compiler_lock", _Listener())


def thread_seconds() -> float:
    """How long this thread has compiled so far."""
    return sum(_thread.read())


def working_time() -> float:
    """A monotonic clock that stands still while any thread compiles."""
    return time.monotonic() - sum(_process.read())


def is_compiling() -> bool:
    return _process.read()[1] > NOTICEABLE
