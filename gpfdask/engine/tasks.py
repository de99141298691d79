"""The few shapes of Dask graph that processes are built from."""

import functools
import itertools
import operator
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dask
from dask.delayed import Delayed
from dask.task_spec import DataNode
from distributed import Future

Task = Delayed | Future  # a value that is yet to be computed, or that lives on a worker

FAN_IN = 16


def tasks(name: str, function: Callable[..., Any], *columns: Iterable[Any]) -> list[Delayed]:
    """Like `map`, lazily: one task for each row of arguments, named after its job and its row."""
    group = f"{name}-{uuid.uuid4().hex}"
    call = dask.delayed(function, name=group)
    return [
        call(*arguments, dask_key_name=(group, index))
        for index, arguments in enumerate(zip(*columns, strict=False))
    ]


def shared(value: Any) -> Iterable[Delayed]:
    """A column of arguments that repeats one value, which is sent to the cluster only once."""
    return itertools.repeat(opaque(value))


def opaque(value: Any) -> Delayed:
    """An argument that Dask is not to search for tasks."""
    key = f"value-{uuid.uuid4().hex}"
    return dask.delayed(DataNode(key, value), name=key, traverse=False)


def items(results: Sequence[Task], key: object) -> list[Delayed]:
    """One item of each result, so that the small ones can be fetched and the large ones stay."""
    return tasks("item", operator.itemgetter(key), results)


def total(parts: Sequence[Task], add: Callable[[Any, Any], Any] = operator.add) -> Task:
    """Sum results in a tree."""
    while len(parts) > 1:
        groups = [list(parts[at : at + FAN_IN]) for at in range(0, len(parts), FAN_IN)]
        parts = tasks("sum", functools.partial(functools.reduce, add), groups)
    return parts[0]
