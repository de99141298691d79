"""How soon a cancelled query or statistic leaves the workers free: python benchmarks/stopping.py

Each is cancelled at several moments of its run. The time is from the cancel until the run has
ended and every thread is free.
"""

import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_table
from regions import simulate

import gpfdask as gpf
import gpfdask.regions as gl
from gpfdask import arrays

CORES, REGIONS, CELLS = 2, 3_000_000, (4_000, 20_000)
MOMENTS = 0.2, 0.4, 0.6, 0.8  # shares of a whole run's time


class Noise:
    shape, dtype = CELLS, np.dtype(float)

    def extract(self, index):
        return np.random.default_rng(0).random(tuple(map(len, index)))


def seconds_to_stop(client, work, delay):
    run = gpf.start(work)
    time.sleep(delay)
    start = time.perf_counter()
    run.cancel()
    with contextlib.suppress(gpf.RunCancelledError):
        run.wait()
    (worker,) = client.cluster.workers.values()
    while worker.state.executing:  # Dask counts a cancelled task until it returns
        time.sleep(0.01)
    return time.perf_counter() - start if run.state == "cancelled" else np.nan


def measure(client, work):
    work()  # compiles the kernels
    whole = gpf.start(work).wait().seconds
    stops = [seconds_to_stop(client, work, share * whole) for share in MOMENTS]
    return f"{whole:.1f}", f"{np.nanmax(stops):.2f}"


def main():
    with tempfile.TemporaryDirectory() as folder, gpf.local_client(CORES) as client:
        simulate(path := Path(folder, "peaks.bed"), REGIONS, is_sorted=False)
        peaks, x = gl.load_from_file(path), arrays.DelayedArray(Noise())
        jobs = {
            "join": peaks.join(peaks, [gl.DLE(1000)]).materialize,
            "row_medians": lambda: arrays.row_medians(x),
        }
        rows = [(name, *measure(client, work)) for name, work in jobs.items()]
    print_table(("Work", "Whole run, s", "Longest stop, s"), *rows)


if __name__ == "__main__":
    main()
