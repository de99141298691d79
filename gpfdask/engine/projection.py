"""A Dask dataframe whose partitions are made with only the columns that a query needs.

`dd.from_map` does that too, but takes no tasks as its inputs. Importing this module imports
`dask.dataframe`, which takes half a second, and which no run needs.
"""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import dask.dataframe as dd
import pandas as pd
from dask import task_spec
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._expr import DelayedsExpr, Index
from dask.dataframe.dask_expr._reductions import Len
from dask.dataframe.dask_expr.io._delayed import FromDelayed
from distributed import Future
from propcache.api import cached_property

from gpfdask.engine.frames import unlock_expressions
from gpfdask.engine.tasks import Task, still_held

Convert = Callable[[Any, Sequence[str]], pd.DataFrame]


def projected_dataframe(
    parts: Sequence[Task],
    convert: Convert,
    meta: pd.DataFrame,
    divisions: Sequence[int] | None = None,
) -> dd.DataFrame:
    """Each partition is `convert(part, columns)`, for some of the columns of `meta`."""
    unlock_expressions()
    parts = [still_held(part) if isinstance(part, Future) else part for part in parts]
    known = None if divisions is None else tuple(divisions)
    converter = _Converter(convert, meta)
    return new_collection(_Convert(DelayedsExpr(*parts), converter, known, list(meta.columns)))


@dataclass(frozen=True)
class _Converter:
    """It has a name of its own, so that Dask need not hash what it holds."""

    convert: Convert
    meta: pd.DataFrame
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def __dask_tokenize__(self) -> str:
        return self.name


class _Convert(FromDelayed):
    _parameters = ["delayed_container", "converter", "user_divisions", "columns", "_partitions"]  # noqa: RUF012
    _defaults = {"_partitions": None}  # noqa: RUF012
    _absorb_projections = True
    prefix = "to_frame"

    @cached_property
    def _meta(self) -> pd.DataFrame:
        return self.converter.meta[self.operand("columns")]

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if isinstance(parent, Index | Len) and self.columns:
            return type(parent)(self.substitute_parameters({"columns": []}))
        return super()._simplify_up(parent, dependents)

    def _filtered_task(self, name: Any, index: int) -> task_spec.Task:
        part = task_spec.TaskRef((self.delayed_container._name, index))
        return task_spec.Task(name, self.converter.convert, part, tuple(self.columns))
