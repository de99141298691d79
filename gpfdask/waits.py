"""A stopwatch for each task, which the code that does the waiting reports to.

Where no stopwatch runs, the reports go nowhere.
"""

import io
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass
class Stopwatch:
    disk: float = 0.0  # seconds
    network: float = 0.0
    shuffled_bytes: int = 0
    sections: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    partition: int | None = None


_current = ContextVar[Stopwatch | None]("stopwatch", default=None)


@contextmanager
def stopwatch() -> Iterator[Stopwatch]:
    """Take the reports of this thread. An outer stopwatch does not hear them."""
    token = _current.set(watch := Stopwatch())
    try:
        yield watch
    finally:
        _current.reset(token)


def current() -> Stopwatch:
    return _current.get() or Stopwatch()


@contextmanager
def disk_wait() -> Iterator[None]:
    """Count the block's time off the CPU, so that inflating what it reads is not a wait."""
    watch, start = current(), _off_cpu()
    before = watch.disk
    try:
        yield
    finally:
        watch.disk = before + _off_cpu() - start  # which covers the waits nested in it


@contextmanager
def network_wait() -> Iterator[None]:
    """Count the block's time off the CPU as a wait for another machine."""
    watch, start = current(), _off_cpu()
    before = watch.network
    try:
        yield
    finally:
        watch.network = before + _off_cpu() - start


@contextmanager
def section(name: str) -> Iterator[None]:
    """Name a part of a task, such as one process of a fused stage."""
    start = time.perf_counter()
    try:
        yield
    finally:
        current().sections[name] += time.perf_counter() - start


def on_partition(rank: int) -> None:
    """Say which partition the task works on."""
    current().partition = rank


def open_metered(path: Path, buffering: int = io.DEFAULT_BUFFER_SIZE) -> io.BufferedReader:
    """Open a file for reading, with every read counted as a `disk_wait`."""
    with disk_wait():
        return io.BufferedReader(_MeteredFile(path), buffering)


class _MeteredFile(io.FileIO):
    def readinto(self, buffer: Any) -> int | None:
        with disk_wait():
            return super().readinto(buffer)

    def readall(self) -> bytes:
        with disk_wait():
            return super().readall()


def _off_cpu() -> float:
    return time.perf_counter() - time.thread_time()
