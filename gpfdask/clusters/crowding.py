"""Lets a worker's large tasks take turns, where together they would outgrow its memory."""

import contextlib
import threading
from collections.abc import Iterator

_changed = threading.Condition()
_running: list[float] = []  # the share of the memory that each task has


@contextlib.contextmanager
def room_for(share: float) -> Iterator[None]:
    """Wait until this share of the tasks' memory is free, or no other task has any."""
    with _changed:
        _changed.wait_for(lambda: not _running or sum(_running) + share <= 1)
        _running.append(share)
    try:
        yield
    finally:
        with _changed:
            _running.remove(share)
            _changed.notify_all()
