"""Arrow tables on the workers, as a Dask dataframe."""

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

    with dask.config.set({"dataframe.convert-string": False}):
        frames = tasks("to_pandas", _to_pandas, tables)
        return dd.from_delayed(frames, _to_pandas(schema.empty_table()), verify_meta=False)


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype)
