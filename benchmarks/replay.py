"""Checks the blocked-time analysis on real runs: python benchmarks/replay.py SAMPLE_FOLDER [DELAY]

The replay is to come within 10% of each run's time. From a run in which the opening of each file
is delayed, it is to predict the time of the undelayed runs within 15%.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

from common import link_inputs, print_table
from fusion import germline

import gpfdask as gpf
from gpfdask import waits

REPEATS = 5


def slow_disk(delay):
    """It delays the opening of the file, and tells the analysis nothing."""
    open_file = waits._MeteredFile

    def open_slowly(*arguments):
        time.sleep(delay)
        return open_file(*arguments)

    return mock.patch.object(waits, "_MeteredFile", open_slowly)


def whole_run(folder):
    return germline(folder).run().blocked_time().loc["whole run"]


def checks(folder, delay):
    """Names, measured and predicted times, and the errors allowed."""
    plain, delayed = [], []
    with gpf.local_client():
        whole_run(folder)  # builds the index, and loads the kernels
        for _ in range(REPEATS):
            plain.append(whole_run(folder))
            with slow_disk(delay):
                delayed.append(whole_run(folder))
    with gpf.local_client(cores=2, processes=2):
        whole_run(folder)
        apart = whole_run(folder)
    for name, runs in {"plain": plain, "delayed": delayed, "two processes": [apart]}.items():
        for run in runs:
            yield f"Replay: {name}", run["seconds"], run["replayed"], 0.10
    # These are different runs, so the machine's noise counts against the analysis. Hence medians.
    undelayed = statistics.median(run["seconds"] for run in plain)
    predicted = statistics.median(run["without_disk"] for run in delayed)
    yield "Delayed, with the disk's waits taken out", undelayed, predicted, 0.15


def main(sample, delay=0.2):
    with tempfile.TemporaryDirectory() as name:
        link_inputs(Path(sample), Path(name))
        found = list(checks(Path(name), float(delay)))
    rows = [
        (name, f"{real:.2f}", f"{told:.2f}", f"{told / real - 1:+.1%}")
        for name, real, told, _ in found
    ]
    print_table(("Check", "Measured, s", "Predicted, s", "Error"), *rows)
    if any(abs(told / real - 1) > allowed for _, real, told, allowed in found):
        sys.exit("A prediction is too far off.")


if __name__ == "__main__":
    main(*sys.argv[1:])
