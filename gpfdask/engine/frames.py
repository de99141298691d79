"""Arrow tables on the workers, as a Dask dataframe."""

import contextlib
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import dask
import pandas as pd
import pyarrow as pa

from gpfdask.engine.tasks import Task, tasks

if TYPE_CHECKING:
    import dask.dataframe as dd


def as_dataframe(tables: Sequence[Task], schema: pa.Schema) -> "dd.DataFrame":
    """A Dask dataframe whose partitions are views of the tables."""
    import dask.dataframe as dd  # which takes half a second, and which no run needs

    unlock_expressions()
    with dask.config.set({"dataframe.convert-string": False}):
        frames = tasks("to_pandas", _to_pandas, tables)
        return dd.from_delayed(frames, _to_pandas(schema.empty_table()), verify_meta=False)


@functools.cache
def unlock_expressions() -> None:
    """Keep `set_index` from hanging on a local cluster under Python 3.11.

    There, a cached property has one lock for all instances. The client holds it while it computes
    a frame's divisions, and a scheduler in the same process waits for it. Python 3.12 has no lock.
    """
    from dask.dataframe.dask_expr._expr import Expr

    kinds = list(Expr.__mro__[:-1])
    while kinds:
        kinds += (kind := kinds.pop()).__subclasses__()
        for member in vars(kind).values():
            if isinstance(member, functools.cached_property):  # noqa: TID251
                vars(member)["lock"] = contextlib.nullcontext()


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)
