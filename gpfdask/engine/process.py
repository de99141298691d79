"""A step of a pipeline."""

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from gpfdask.engine.cancellation import RunCancelledError
from gpfdask.engine.resource import Resource
from gpfdask.engine.run import Run


class State(enum.StrEnum):
    BLOCKED = enum.auto()
    READY = enum.auto()
    RUNNING = enum.auto()
    FINISHED = enum.auto()
    FAILED = enum.auto()
    CANCELLED = enum.auto()


class Process:
    """Fills its outputs from its inputs. A subclass implements `run`."""

    # Processes that work on the same partitioning can share one shuffle, and so be fused.
    partitioning: Resource | None = None
    cost = 1.0  # its time against that of other processes, for the estimate of the time left

    def __init__(self, name: str, inputs: Iterable[Resource], outputs: Iterable[Resource]) -> None:
        self.name = name
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.reached: State | None = None  # set by the pipeline

    @property
    def state(self) -> State:
        is_ready = all(resource.is_defined for resource in self.inputs)
        return self.reached or (State.READY if is_ready else State.BLOCKED)

    @property
    def output(self) -> Any:
        """The resource that it fills, or the list of them if there are several."""
        return self.outputs[0] if len(self.outputs) == 1 else list(self.outputs)

    def successors(self) -> dict[Resource, Resource]:
        """For each input, the output that is a new version of it: of its kind, in its place."""
        found: dict[Resource, Resource] = {}
        for kind in dict.fromkeys(map(type, self.outputs)):
            given, made = (
                [r for r in own if type(r) is kind] for own in (self.inputs, self.outputs)
            )
            if kind is not Resource and len(given) == len(made):
                found.update(zip(given, made, strict=True))
        return found

    def rewire(self, replacements: Mapping[Resource, Resource]) -> None:
        """Take other resources for some of its own, in all its attributes and their lists."""

        def replaced(value: Any) -> Any:
            if type(value) in (list, tuple):
                return type(value)(map(replaced, value))
            return replacements.get(value, value) if isinstance(value, Resource) else value

        vars(self).update({name: replaced(value) for name, value in vars(self).items()})

    def prepare(self, run: Run) -> None:
        """Check files and settings. All processes do so before the first one runs."""

    def scan(self, run: Run) -> None:
        """Check inputs that take long to read. This follows every process's `prepare`."""

    def run(self, run: Run) -> None:
        raise NotImplementedError

    @staticmethod
    def run_fused(processes: Sequence[Any], run: Run) -> None:
        """Run, as one, processes that share a partitioning. They come in order."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{type(self).__name__} '{self.name}', {self.state}>"


@contextmanager
def carried_out(processes: Sequence[Process]) -> Iterator[None]:
    """The processes are running during the block, and then have the state in which it ended."""
    set_state(processes, State.RUNNING)
    try:
        yield
    except BaseException as error:
        is_stopped = isinstance(error, RunCancelledError | KeyboardInterrupt)
        set_state(processes, State.CANCELLED if is_stopped else State.FAILED)
        raise
    set_state(processes, State.FINISHED)


def set_state(processes: Iterable[Process], state: State | None) -> None:
    for process in processes:
        process.reached = state
