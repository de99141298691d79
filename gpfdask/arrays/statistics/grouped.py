"""Statistics of the rows or columns that belong to one group."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.selection import labels_of, refuse_other_order
from gpfdask.arrays.statistics.arguments import Statistic, numeric_matrix, pair
from gpfdask.arrays.statistics.streamed import means2

Sets = Sequence[Any] | Mapping[Any, Any]  # of positions or names

ROW_MEANS, COL_MEANS = pair(means2)


def rowsum(x: Any, groups: Any, *, na_rm: bool = False) -> pd.DataFrame:
    """Adds up the rows of each group. It has a row for each group, in sorted order."""
    x = numeric_matrix(x)
    codes, names = pd.factorize(pd.Series(groups), sort=True, use_na_sentinel=False)
    if len(codes) != len(x):
        raise ValueError(f"{len(x):,} groups are needed, one for each, not {len(codes):,}")
    refuse_other_order(labels_of(groups), x.dimnames[0])
    ones = np.ones(len(x), float if x.dtype.kind == "f" else np.int64)
    members = sp.csc_array((ones, codes, np.arange(len(x) + 1)), (len(names), len(x)))
    values = np.where(np.isnan(x), 0, x) if na_rm else x
    return pd.DataFrame(DelayedArray(members) @ values, names, x.dimnames[1], copy=False)


def colsum(x: Any, groups: Any, *, na_rm: bool = False) -> pd.DataFrame:
    """Adds up the columns of each group, such as the cells of one type."""
    return rowsum(numeric_matrix(x).T, groups, na_rm=na_rm).T


def row_avgs_per_col_set(
    x: Any, sets: Sets, function: Statistic = ROW_MEANS, *, na_rm: bool = True, rows: Any = None
) -> pd.DataFrame:
    """A column for each set of columns: a statistic of its rows, such as `row_medians`."""
    x = numeric_matrix(x)[slice(None) if rows is None else rows]
    named = sets if isinstance(sets, Mapping) else dict(enumerate(sets))
    averages = {name: function(x[:, members], na_rm=na_rm) for name, members in named.items()}
    return pd.DataFrame(averages, x.dimnames[0])


def col_avgs_per_row_set(
    x: Any, sets: Sets, function: Statistic = COL_MEANS, *, na_rm: bool = True, cols: Any = None
) -> pd.DataFrame:
    """A row for each set of rows: a statistic of its columns, such as `col_medians`."""

    def turned(part: DelayedArray, na_rm: bool) -> Any:
        return function(part.T, na_rm=na_rm)

    return row_avgs_per_col_set(numeric_matrix(x).T, sets, turned, na_rm=na_rm, rows=cols).T
