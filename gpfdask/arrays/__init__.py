"""Matrices larger than memory that are used like ordinary ones, after R's DelayedArray.

Start with `open(path)`, `DelayedArray(data)` or `SummarizedExperiment`.
"""

from importlib.util import find_spec

if _absent := [n for n in ("anndata", "h5py", "scipy", "xarray", "zarr") if not find_spec(n)]:
    raise ImportError(
        f"gpfdask.arrays needs {', '.join(_absent)}."
        ' In a clone of gpfdask, run: pip install ".[arrays]"'
    )

from gpfdask.arrays import numpy_functions, statistics  # noqa: F401 (the first registers itself)
from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.binding import cbind, rbind
from gpfdask.arrays.blockwise import (
    auto_grid,
    block_apply,
    block_reduce,
    col_grid,
    read_block,
    row_grid,
)
from gpfdask.arrays.experiment import SummarizedExperiment
from gpfdask.arrays.grids import ArbitraryGrid, RegularGrid, Viewport
from gpfdask.arrays.seeds import RleSeed
from gpfdask.arrays.sinks import FileSink, MemorySink, RleSink, realize
from gpfdask.arrays.statistics import *  # noqa: F403
from gpfdask.arrays.statistics.custom import map_cols, map_rows
from gpfdask.arrays.statistics.grouped import colsum, rowsum
from gpfdask.arrays.storage.layouts import open as open
from gpfdask.arrays.tree import Seed

# Without `open`, which in `import *` would hide Python's own.
__all__ = [
    "ArbitraryGrid",
    "DelayedArray",
    "FileSink",
    "MemorySink",
    "RegularGrid",
    "RleSeed",
    "RleSink",
    "Seed",
    "SummarizedExperiment",
    "Viewport",
    "auto_grid",
    "block_apply",
    "block_reduce",
    "cbind",
    "col_grid",
    "colsum",
    "map_cols",
    "map_rows",
    "rbind",
    "read_block",
    "realize",
    "row_grid",
    "rowsum",
]
__all__ += statistics.__all__
