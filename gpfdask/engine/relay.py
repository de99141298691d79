"""Brings the progress of one long task from its worker to the client."""

import contextlib
import functools
import uuid
from collections.abc import Iterator

from distributed import Client, get_worker

from gpfdask.engine.cancellation import RunCancelledError
from gpfdask.engine.run import Progress


@contextlib.contextmanager
def relayed(client: Client, progress: Progress) -> Iterator[Progress]:
    """Yield a function for a task to call, whose calls reach `progress` here."""

    def hear(event: tuple[float, tuple[str, int, int]]) -> None:
        with contextlib.suppress(RunCancelledError):  # the thread that waits will see to that
            progress(*event[1])

    client.subscribe_topic(topic := f"progress-{uuid.uuid4().hex}", hear)
    try:
        yield functools.partial(_tell, topic)
    finally:
        client.unsubscribe_topic(topic)


def _tell(topic: str, step: str, done: int, total: int) -> None:
    get_worker().log_event(topic, (step, done, total))
