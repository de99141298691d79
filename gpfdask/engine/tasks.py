"""The few shapes of Dask graph that processes are built from."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Union, cast

import dask
from dask import task_spec
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.typing import Key

from gpfdask.errors import PipelineError

if TYPE_CHECKING:
    from distributed import Client, Future

Task = Union[Delayed, "Future"]  # a value that is yet to be computed, or that lives on a worker
Rows = Sequence[Sequence[Any]]  # the arguments of each task

FAN_IN = 16
ENOUGH_BATCHES, LARGEST_BATCH = 128, 8


def tasks(name: str, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Delayed]:
    """Like `map`, lazily: one task for each row of arguments, named after its job and its row.

    An argument is a task, a list of tasks, a dict of such lists, or else a plain value. All rows
    share one graph: with `dask.delayed`, each would hold a copy of all that comes before it.
    """
    return tasks_of_rows(name, function, zip(*columns, strict=False))


def tasks_of_rows(
    name: str, function: Callable[..., Any], rows: Iterable[Iterable[Any]], first: int = 0
) -> list[Delayed]:
    """As `tasks`, but from rows of arguments, which may differ in length. `first` numbers them."""
    group, needed = f"{name}-{uuid.uuid4().hex}", dict[str, Any]()
    layer: dict[Any, task_spec.Task] = {
        (group, index): task_spec.Task((group, index), function, *_linked(row, needed))
        for index, row in enumerate(rows, first)
    }
    graph = HighLevelGraph.from_collections(group, layer, list(needed.values()))
    return [Delayed(key, graph, layer=group) for key in layer]


def _linked(arguments: Iterable[Any], needed: dict[str, Delayed]) -> Iterator[Any]:
    """Put references in the place of tasks, and note one task of each layer as `needed`."""
    for argument in arguments:
        if isinstance(argument, Delayed):
            needed[argument.__dask_layers__()[0]] = argument
            yield task_spec.TaskRef(argument.key)
        elif isinstance(argument, task_spec.TaskRef):  # a future
            yield still_held(cast("Future", argument))
        elif type(argument) is list:
            yield task_spec.List(*_linked(argument, needed))
        elif type(argument) is dict:
            values = task_spec.List(*_linked(argument.values(), needed))
            yield task_spec.Task(None, _as_dict, tuple(argument), values)
        else:
            yield argument


def _as_dict(keys: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def still_held(future: "Future") -> "Future":
    """Refuse a result whose cluster has been closed, with what to do about it."""
    if future.client is not None and future.client.status in ("closing", "closed"):
        raise PipelineError(
            "this result was held by the workers of a client that has been closed. Compute it"
            " again, and fetch or save it before the client closes, as with to_pandas()"
        )
    return future


def submit(client: "Client", values: Iterable[Any]) -> dict[Key, "Future"]:
    """Start the tasks among these values. `client.compute` would take a millisecond for each."""
    lazy = [value for value in values if isinstance(value, Delayed)]
    futures = client.get(graph_of(lazy), [task.key for task in lazy], sync=False) if lazy else []
    return {future.key: future for future in futures}


def graph_of(members: Sequence[Delayed]) -> HighLevelGraph:
    return HighLevelGraph.merge(*{id(member.dask): member.dask for member in members}.values())


def shared(value: Any) -> Iterable[Delayed]:
    """A column of arguments that repeats one value, which is sent to the cluster only once."""
    return itertools.repeat(opaque(value))


def opaque(value: Any) -> Delayed:
    """A value as a task, which several others can take without a copy each."""
    key = f"value-{uuid.uuid4().hex}"
    return dask.delayed(task_spec.DataNode(key, value), name=key, traverse=False)


def items(results: Sequence[Task], key: object) -> list[Delayed]:
    """One item of each result, so that the small ones can be fetched and the large ones stay."""
    return tasks("item", operator.itemgetter(key), results)


def batches(parts: Sequence[Task], most: int = LARGEST_BATCH) -> list[list[Task]]:
    """Group neighbouring parts into lists, for work that is too slight for a task on each."""
    size = max(min(len(parts) // ENOUGH_BATCHES, most, LARGEST_BATCH), 1)
    return [list(parts[at : at + size]) for at in range(0, len(parts), size)]


def total(parts: Sequence[Task], add: Callable[[Any, Any], Any] = operator.add) -> Task:
    """Sum results in a tree."""
    while len(parts) > 1:
        groups = [list(parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
        parts = tasks("sum", functools.partial(functools.reduce, add), groups)
    return parts[0]
