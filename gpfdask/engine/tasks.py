"""The few shapes of Dask graph that processes are built from."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import dask
from dask import task_spec
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from distributed import Client, Future

Task = Delayed | Future  # a value that is yet to be computed, or that lives on a worker

FAN_IN = 16
ENOUGH_BATCHES, LARGEST_BATCH = 128, 8


def tasks(name: str, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Delayed]:
    """Like `map`, lazily: one task for each row of arguments, named after its job and its row.

    An argument is a task, a list of tasks, a dict of such lists, or else a plain value. All rows
    share one graph: with `dask.delayed`, each would hold a copy of all that comes before it.
    """
    group, needed = f"{name}-{uuid.uuid4().hex}", dict[str, Any]()
    layer: dict[Any, task_spec.Task] = {
        (group, index): task_spec.Task((group, index), function, *_linked(row, needed))
        for index, row in enumerate(zip(*columns, strict=False))
    }
    graph = HighLevelGraph.from_collections(group, layer, list(needed.values()))
    return [Delayed(key, graph, layer=group) for key in layer]


def _linked(arguments: Iterable[Any], needed: dict[str, Delayed]) -> Iterator[Any]:
    """With references in the place of tasks. One task of each layer is noted as needed."""
    for argument in arguments:
        if isinstance(argument, Delayed):
            needed[argument.__dask_layers__()[0]] = argument
            yield task_spec.TaskRef(argument.key)
        elif type(argument) is list:
            yield task_spec.List(*_linked(argument, needed))
        elif type(argument) is dict:
            values = task_spec.List(*_linked(argument.values(), needed))
            yield task_spec.Task(None, _as_dict, tuple(argument), values)
        else:
            yield argument


def _as_dict(keys: Iterable[Any], values: Iterable[Any]) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def submit(client: Client, wanted: Sequence[Task]) -> list[Future]:
    """As `client.compute`, which takes a millisecond for each task that it is handed."""
    lazy = [task for task in wanted if isinstance(task, Delayed)]
    futures = client.persist(_Together(lazy), optimize_graph=False) if lazy else {}
    return [futures[task.key] if isinstance(task, Delayed) else task for task in wanted]


class _Together:
    """Tasks as one Dask collection, which persists as a dict of futures."""

    def __init__(self, members: Sequence[Delayed]) -> None:
        self.members = members
        self.graph = HighLevelGraph.merge(*{id(m.dask): m.dask for m in members}.values())

    def __dask_graph__(self) -> HighLevelGraph:
        return self.graph

    def __dask_keys__(self) -> list[Any]:
        return [member.key for member in self.members]

    def __dask_postpersist__(self) -> tuple[Callable[..., Any], tuple[()]]:
        return dict, ()

    __dask_postcompute__ = __dask_postpersist__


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
    """Neighbours in lists, for work on each that is too slight for a task of its own."""
    size = max(min(len(parts) // ENOUGH_BATCHES, most, LARGEST_BATCH), 1)
    return [list(parts[at : at + size]) for at in range(0, len(parts), size)]


def total(parts: Sequence[Task], add: Callable[[Any, Any], Any] = operator.add) -> Task:
    """Sum results in a tree."""
    while len(parts) > 1:
        groups = [list(parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
        parts = tasks("sum", functools.partial(functools.reduce, add), groups)
    return parts[0]
