"""A matrix like 10x's 1.3 million cells: python benchmarks/arrays_cells.py FILE.h5 [--medians]

If the file does not exist it is simulated first, in 10x's layout, which takes about 1 GB of disk.
It is then opened, normalised, log-transformed and summarised, in a process of its own so that the
peak of memory is that work's alone.
"""

import argparse
import multiprocessing
import resource
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from common import print_table

from gpfdask import arrays

GENES, CELLS = 27_998, 1_306_127
DRAWS = 400  # of a gene for each cell, on average


class Simulated:
    """Cells draw genes, whose expression spans four orders of magnitude."""

    shape, dtype, density, chunks = (GENES, CELLS), np.int32, DRAWS / GENES, (GENES, 1)

    def __init__(self):
        random = np.random.default_rng(0)
        expression = random.lognormal(0, 1.7, GENES)
        self.urn = random.choice(GENES, 1 << 22, p=expression / expression.sum())

    def extract(self, index):
        rows, columns = index
        random = np.random.default_rng(columns[0])
        offsets = np.r_[0, np.cumsum(random.integers(DRAWS // 4, DRAWS * 7 // 4, len(columns)))]
        genes = self.urn[random.integers(len(self.urn), size=offsets[-1])]
        counts = random.geometric(0.6, offsets[-1]).astype(np.int32)
        return sp.csc_array((counts, genes, offsets), (GENES, len(columns)))[rows]


def simulate(path):
    names = [f"G{n:010}" for n in range(GENES)], [f"{n:016}-1" for n in range(CELLS)]
    arrays.realize(arrays.DelayedArray(Simulated(), names), path, "mm10")


def summarise(path, medians):
    rows = [["Step", "Seconds", "Peak MB"]]

    def timed(step, function, *arguments):
        start, result = time.perf_counter(), function(*arguments)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
        rows.append([step, f"{time.perf_counter() - start:.2f}", f"{peak:.0f}"])
        return result

    counts = timed("open, with names", arrays.open, path)
    timed("show the corners", repr, counts)
    sizes = timed("col_sums of the counts", arrays.col_sums, counts)
    logs = timed("normalise, log2", lambda: np.log2(counts / (sizes / sizes.mean()) + 1))
    steps = ["row_means", "col_means", "row_vars", "col_vars"]
    steps += ["col_medians", "row_medians"] * medians
    found = {step: timed(step, getattr(arrays, step), logs) for step in steps}
    np.testing.assert_allclose(found["row_means"].mean(), found["col_means"].mean())
    np.testing.assert_allclose(found["col_vars"][-50:], logs[:, -50:].compute().var(0, ddof=1))
    print(f"{GENES:,} x {CELLS:,}, of which {counts.tree.seed.stored:,} are not zero\n")
    print_table(*rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path)
    parser.add_argument("--medians", action="store_true", help="by row, they take 6 GB of scratch")
    options = parser.parse_args()
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        if not options.path.exists():
            fresh.apply(simulate, [options.path])
        fresh.apply(summarise, [options.path, options.medians])


if __name__ == "__main__":
    main()
