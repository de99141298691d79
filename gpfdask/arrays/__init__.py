"""Matrices larger than memory that are used like ordinary ones, after R's DelayedArray."""

# ruff: noqa: F401, F403
from importlib.util import find_spec

if _absent := [n for n in ("anndata", "h5py", "scipy", "xarray", "zarr") if not find_spec(n)]:
    raise ImportError(f"gpfdask.arrays needs {', '.join(_absent)}: pip install 'gpfdask[arrays]'")

from gpfdask.arrays import numpy_functions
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
from gpfdask.arrays.statistics import *
from gpfdask.arrays.statistics.custom import map_cols, map_rows
from gpfdask.arrays.statistics.grouped import colsum, rowsum
from gpfdask.arrays.storage.layouts import open
from gpfdask.arrays.tree import Seed
