"""Sums of the rows or columns that belong to one group."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.statistics.arguments import numeric_matrix


def rowsum(x: Any, groups: Any, *, na_rm: bool = False) -> pd.DataFrame:
    """Adds up the rows of each group. It has a row for each group, in sorted order."""
    x = numeric_matrix(x)
    codes, names = pd.factorize(pd.Series(groups), sort=True, use_na_sentinel=False)
    if len(codes) != len(x):
        raise ValueError(f"{len(x):,} groups are needed, one for each, not {len(codes):,}")
    ones = np.ones(len(x), float if x.dtype.kind == "f" else np.int64)
    members = sp.csc_array((ones, codes, np.arange(len(x) + 1)), (len(names), len(x)))
    values = np.where(np.isnan(x), 0, x) if na_rm else x
    return pd.DataFrame(DelayedArray(members) @ values, names, x.dimnames[1], copy=False)


def colsum(x: Any, groups: Any, *, na_rm: bool = False) -> pd.DataFrame:
    """Adds up the columns of each group, such as the cells of one type."""
    return rowsum(numeric_matrix(x).T, groups, na_rm=na_rm).T
