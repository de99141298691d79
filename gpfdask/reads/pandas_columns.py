"""One column between Arrow and pandas, for the frames of reads and of variants."""

from typing import Any

import pandas as pd
import pyarrow as pa


def to_pandas(values: pa.Array) -> Any:
    """In pandas' usual dtypes, and with integers that may be missing as `Int64`."""
    if pa.types.is_integer(values.type):
        return pd.Int64Dtype().__from_arrow__(values.cast(pa.int64()))
    return pd.array(values, "str") if is_text(values) else values.to_numpy(zero_copy_only=False)


def to_arrow(series: pd.Series) -> pa.Array:
    """In one piece, with NaN as null, and with categories as their values."""
    values = pa.array(series, from_pandas=True)
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def is_text(values: pa.Array) -> bool:
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))
