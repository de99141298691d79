"""Row and column statistics of one HDF5 file: python benchmarks/arrays.py [--shape ROWS COLUMNS]

R's HDF5Array writes the file as it does by default, once with counts and once with real numbers.
gpfdask, DelayedMatrixStats and plain dask.array then work on it, on the same cores, and must
agree. R is tried both alone and with a worker for each core, and its faster time counts. The times
are from the open file to the result in memory, without the start of Python or R.
It needs the Debian packages r-bioc-delayedmatrixstats, r-bioc-hdf5array and r-bioc-biocparallel.
"""

import argparse
import functools
import os
import subprocess
import tempfile
import time
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
from common import print_table

from gpfdask import arrays

VALUES = {"counts": "rpois(n, 3)", "reals": "rnorm(n)"}
R_NAMES = {"sums": "Sums2", "vars": "Vars", "medians": "Medians", "ranks": "Ranks"}
IN_DASK = {"sums": da.sum, "vars": functools.partial(da.var, ddof=1), "medians": da.median}


def r(script):
    start = "suppressMessages({library(HDF5Array); library(DelayedMatrixStats)});"
    return subprocess.check_output(["Rscript", "-e", start + script], text=True)


def write(path, shape, values):
    matrix = f"matrix({values}, {shape[0]})"
    r(f'set.seed(1); n <- {shape[0]} * {shape[1]}; y <- writeHDF5Array({matrix}, "{path}", "m")')


def fastest(function, repeats):
    """The seconds, and a checksum of the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = np.asarray(function())
        times.append(time.perf_counter() - start)
    return min(times), np.square(result, dtype=float).sum()


def in_r(path, function, cores):
    lines = r(f"""
        x <- HDF5Array("{path}", "m")
        invisible(DelayedMatrixStats::{function}(x[1:9, 1:9]))
        for (workers in list(NULL, BiocParallel::MulticoreParam({cores}))) {{
            setAutoBPPARAM(workers)
            seconds <- system.time(y <- DelayedMatrixStats::{function}(x))[["elapsed"]]
            cat(seconds, sprintf("%.17g", sum(as.double(y)^2)), "\\n")
        }}""")
    return min(tuple(map(float, line.split())) for line in lines.splitlines())


def in_dask(path, name, side):
    with h5py.File(path) as file:
        return IN_DASK[name](da.from_array(file["m"]).T, axis=int(side == "row")).compute()


def compare(path, name, side, cores, repeats):
    ours = functools.partial(getattr(arrays, f"{side}_{name}"), arrays.open(path, "m"))
    seconds, checksum = fastest(ours, repeats)
    peers = [in_r(path, side + R_NAMES[name], cores)]
    if name in IN_DASK:
        peers.append(fastest(lambda: in_dask(path, name, side), repeats))
    np.testing.assert_allclose([own for _, own in peers], checksum)
    cells = [f"{own:.2f} ({own / seconds:.1f}x)" for own, _ in peers]
    return [f"{side}_{name}", f"{seconds:.2f}", *cells, ""][:4]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=int, nargs=2, default=(10_000, 2_000))
    parser.add_argument("--values", choices=VALUES, nargs="+", default=list(VALUES))
    parser.add_argument("--repeats", type=int, default=2, help="the fastest counts")
    options, cores = parser.parse_args(), len(os.sched_getaffinity(0))
    for kind in options.values:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, "matrix.h5"), options.shape, VALUES[kind])
            print(f"\n{options.shape[0]:,} x {options.shape[1]:,} {kind}, {cores} cores, seconds\n")
            rows = [
                compare(path, name, side, cores, options.repeats)
                for name in R_NAMES
                for side in ("row", "col")
            ]
            print_table(["Statistic", "gpfdask", "DelayedMatrixStats", "dask.array"], *rows)


if __name__ == "__main__":
    main()
