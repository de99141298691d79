"""Lets a worker's large tasks take turns, where together they would outgrow its memory."""

import contextlib
import ctypes
import threading
from collections.abc import Iterator

import pyarrow as pa

_changed = threading.Condition()
_running: list[float] = []  # the share of the memory that each task has


@contextlib.contextmanager
def room_for(share: float) -> Iterator[None]:
    """Wait until this share of the tasks' memory is free, or no other task has any."""
    with _changed:
        is_short = sum(_running) + share > 1
        _changed.wait_for(lambda: not _running or sum(_running) + share <= 1)
        _running.append(share)
    try:
        if is_short:
            _return_freed_memory()
        yield
    finally:
        with _changed:
            _running.remove(share)
            _changed.notify_all()


def _return_freed_memory() -> None:
    """Allocators keep what a thread has freed for that thread, where another cannot use it."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)
