"""Runs in the background: `start` begins one, and a `RunHandle` watches or cancels it."""

import atexit
import enum
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gpfdask import waits
from gpfdask.clusters.local import current_client
from gpfdask.engine.cancellation import Cancellation, RunCancelledError, quiet_stop
from gpfdask.engine.monitor import recording
from gpfdask.engine.optimizer import order
from gpfdask.engine.process import Process, State, carried_out
from gpfdask.engine.profiling.compiling import is_compiling, working_time
from gpfdask.engine.progress import Progress, no_progress, progress_bar
from gpfdask.engine.record import RunRecord

EXIT_PATIENCE = 10  # seconds for which Python's exit waits until a run has tidied up


class RunState(enum.StrEnum):
    RUNNING = enum.auto()
    CANCELLING = enum.auto()
    CANCELLED = enum.auto()
    FINISHED = enum.auto()
    FAILED = enum.auto()


class StepProgress(NamedTuple):
    step: str
    done: int
    total: int


class RunHandle:
    """A run in the background, from `start` or `Pipeline.start`. Any thread may read it."""

    def __init__(
        self,
        record: RunRecord,
        processes: Sequence[Process],
        work: Callable[[Progress, Cancellation], Any],
    ) -> None:
        self.record = record  # grows as the run goes on
        self.progress = StepProgress("start", 0, 1)
        self.error: BaseException | None = None
        self.processes = processes
        self._result: Any = None
        self._cancellation = Cancellation()
        self._over = threading.Event()
        self._bar: Progress = no_progress  # of whoever waits
        self._start = time.monotonic()
        self._work_start = self._step_start = self._reported = working_time()
        self._end: float | None = None
        self._finished = 0.0, 0.0  # the cost of the finished processes, and their seconds
        atexit.register(self._abandon)
        threading.Thread(target=self._run, args=[work], name="gpfdask-run", daemon=True).start()

    @property
    def is_done(self) -> bool:
        return self._over.is_set()

    @property
    def state(self) -> RunState:
        if not self.is_done:
            return RunState.CANCELLING if self._cancellation.is_asked else RunState.RUNNING
        if self.error is None:
            return RunState.FINISHED
        return RunState.CANCELLED if isinstance(self.error, RunCancelledError) else RunState.FAILED

    @property
    def elapsed(self) -> float:
        return (self._end or time.monotonic()) - self._start

    @property
    def seconds_left(self) -> float | None:
        """A rough estimate, or None before the first process runs and while kernels are compiled.

        The present step keeps its pace. Processes to come take as long, for their `cost`, as those
        so far. Time that went into compiling counts for neither.
        """
        if self.is_done:
            return 0.0
        _, done, total = self.progress
        begun = sum(p.cost for p in self.processes if p.state in (State.RUNNING, State.FINISHED))
        if not begun or is_compiling():
            return None
        now = working_time()
        worked = now - self._work_start
        step_end = self._step_start + (self._reported - self._step_start) * total / max(done, 1)
        # A step whose tasks are overdue, or none of which has ended, is not nearly done.
        in_step = max(step_end - now, (now - self._step_start) * (total - done) / max(total, 1))
        to_come = sum(process.cost for process in self.processes) - begun
        by_step = in_step + (worked + in_step) * to_come / begun
        # A fused stage has several steps, of which the present one knows nothing.
        finished, seconds = self._finished
        by_process = seconds * (begun + to_come) / finished - worked if finished else 0.0
        return max(by_step, by_process)

    def wait(self, timeout: float | None = None) -> RunRecord:
        """Return the record, or raise what ended the run. Interrupting it cancels the run."""
        with quiet_stop(), progress_bar() as self._bar:
            try:
                self._bar(*self.progress)
                if not self._over.wait(timeout):
                    raise TimeoutError(f"the run is still going after {timeout} seconds")
            except KeyboardInterrupt:
                self.cancel()
                self._over.wait()
                raise
        if self.error:
            raise self.error
        return self.record

    def result(self, timeout: float | None = None) -> Any:
        """As `wait`, but return what the function that was started has returned."""
        self.wait(timeout)
        return self._result

    def cancel(self) -> None:
        """Stop the work, and leave no output. It returns at once; `wait` sees the run out."""
        self._cancellation.ask()

    def _run(self, work: Callable[[Progress, Cancellation], Any]) -> None:
        try:
            self._result = work(self._report, self._cancellation)
        except BaseException as error:
            self.error = error
        finally:
            atexit.unregister(self._abandon)
            self._end = time.monotonic()
            self._over.set()

    def _report(self, step: str, done: int, total: int) -> None:
        self._reported = working_time()
        if done == 0:
            self._step_start = self._reported
            finished = sum(p.cost for p in self.processes if p.state is State.FINISHED)
            if finished > self._finished[0]:
                self._finished = finished, self._reported - self._work_start
        self.progress = StepProgress(step, done, total)
        self._bar(step, done, total)

    def _abandon(self) -> None:
        self.cancel()
        self._over.wait(EXIT_PATIENCE)

    def __repr__(self) -> str:
        step, done, total = self.progress
        place = "" if self.is_done else f": {step}, {done} of {total}"
        return f"<RunHandle {self.state} after {self.elapsed:.0f} s{place}>"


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
