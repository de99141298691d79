"""The same values behind every kind of seed."""

import itertools

import dask
import dask.array as da
import h5py
import numpy as np
import pandas as pd
import scipy.sparse as sp
import zarr

from gpfdask import arrays
from tests.support import missing, tool

NUMBERS = itertools.count()


class Spy:
    """A user's seed, which notes what it is asked for."""

    def __init__(self, values):
        self.values, self.shape, self.dtype, self.asked = values, values.shape, values.dtype, []

    def extract(self, index):
        assert all(len(own) and (np.diff(own) > 0).all() for own in index)
        self.asked.append(index)
        return self.values[np.ix_(*index)]

    @property
    def cells(self):
        return sum(np.prod([len(own) for own in index]) for index in self.asked)


def small_blocks(cells):
    return dask.config.set({"gpfdask.block-size": 8 * cells, "scheduler": "synchronous"})


def r(script, *packages):
    for package in packages:
        if tool("Rscript", "-e", f'cat(system.file(package = "{package}"))') == "":
            missing(f"the R package {package}")
    loads = "".join(f"suppressMessages(library({package}));" for package in packages)
    return tool("Rscript", "-e", loads + script)


def _fresh(folder, suffix):
    return folder / f"{next(NUMBERS)}{suffix}"


def _h5py(**options):
    def make(values, folder):
        chunks = {"chunks": tuple(min(n, 3) for n in values.shape)} if options else {}
        with h5py.File(path := _fresh(folder, ".h5"), "w") as file:
            file.create_dataset("m", data=values, **chunks, **options)
        return arrays.open(path)

    return make


def _zarr(values, folder):
    path = _fresh(folder, ".zarr")
    zarr.create_array(path, data=values, chunks=(5,) * values.ndim)
    return arrays.open(path)


def write_compressed(group, matrix):
    for part in ("data", "indices", "indptr"):
        values = getattr(matrix, part)
        options = {"chunks": (4,), "maxshape": (None,), "compression": "gzip"}
        group.create_dataset(part, data=values, **options)


def _tenx(values, folder):
    """As Cell Ranger 1 wrote them: each column's rows in descending order."""
    upside_down = sp.csc_array(values[::-1])
    upside_down.indices = len(values) - 1 - upside_down.indices
    with h5py.File(path := _fresh(folder, ".h5"), "w") as file:
        write_compressed(group := file.create_group("mm10"), upside_down)
        group["shape"] = values.shape
    return arrays.open(path)


def _h5ad(values, folder):
    with h5py.File(path := _fresh(folder, ".h5ad"), "w") as file:
        write_compressed(group := file.create_group("X"), sp.csc_array(values.T))
        group.attrs.update({"encoding-type": "csc_matrix", "shape": values.T.shape})
        for frame, length in zip(("var", "obs"), values.shape, strict=True):
            file[f"{frame}/_index"] = [f"{frame}{number}" for number in range(length)]
            file[frame].attrs["_index"] = "_index"
    return arrays.open(path)


def _rle(values, _):
    runs = [(value, len(list(run))) for value, run in itertools.groupby(values.ravel("F"))]
    return arrays.DelayedArray(arrays.RleSeed(*zip(*runs, strict=True), values.shape))


def _realized(suffix, sparse):
    return lambda values, folder: arrays.realize(values, _fresh(folder, suffix), sparse=sparse)


def _in_memory(convert):
    return lambda values, _: arrays.DelayedArray(convert(values))


ANY_SHAPE = {
    "numpy": _in_memory(np.array),
    "own": _in_memory(Spy),
    "dask": _in_memory(lambda values: da.from_array(values, 4)),
    "rle": _rle,
    "contiguous": _h5py(),
    "chunked": _h5py(compression=None),
    "gzip": _h5py(compression="gzip", shuffle=True),
    "lzf": _h5py(compression="lzf"),
    "zarr": _zarr,
    "realized": _realized(".h5", sparse=False),
}
MATRICES = {
    "frame": _in_memory(pd.DataFrame),
    "csc": _in_memory(sp.csc_array),
    "csr": _in_memory(sp.csr_matrix),
    "sparse dask": _in_memory(lambda values: da.from_array(values, 4).map_blocks(sp.csr_matrix)),
    "10x": _tenx,
    "h5ad": _h5ad,
    "realized sparse": _realized(".h5", sparse=True),
}
ALL = ANY_SHAPE | MATRICES
