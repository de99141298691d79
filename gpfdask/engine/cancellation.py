"""Lets one thread stop a run that another is driving."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from gpfdask.errors import GpfdaskError


class RunCancelledError(GpfdaskError):
    """The run was cancelled, and left no output."""


class Cancellation:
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
        """Around a wait that `wake` puts an end to."""
        self._wake = wake
        try:
            self.check()
            yield
        finally:
            self._wake = None
