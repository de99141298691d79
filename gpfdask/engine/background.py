"""Runs any computation in the background, as `Pipeline.start` runs a pipeline."""

from collections.abc import Callable
from typing import Any

from gpfdask import waits
from gpfdask.clusters.local import current_client
from gpfdask.engine.cancellation import Cancellation
from gpfdask.engine.handle import RunHandle
from gpfdask.engine.monitor import recording
from gpfdask.engine.optimizer import order
from gpfdask.engine.process import Process, carried_out
from gpfdask.engine.progress import Progress
from gpfdask.engine.record import RunRecord


def start(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> RunHandle:
    """Call a function in the background, and return a handle to watch, cancel or await it by.

    The region queries, matrix operations and searches that it computes are one run, with one
    record: `start(query.materialize)`, `start(arrays.row_vars, x)`. The handle's `result()` is
    what the function returns. If there is no current client, it starts one on this machine.
    """
    client, call = current_client(), Process(getattr(function, "__name__", "call"), [], [])
    record = RunRecord(order([call]), order([call]))

    def work(progress: Progress, cancellation: Cancellation) -> Any:
        with (
            recording(record, progress, cancellation) as monitor,
            client.as_current(),
            waits.stopwatch(),
            carried_out([call]),
        ):
            monitor.process = call.name
            return function(*arguments, **keywords)

    return RunHandle(record, [call], work)
