"""Map, cover and nearest join beside bedtools, pyranges1 and polars-bio, from the same BED files.

    python benchmarks/regions.py FOLDER --peers PYTHON

PYTHON is that of an environment with pyranges1 and polars-bio. The simulated files stay in FOLDER.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from common import measure, print_table

MEGABASES = [248, 242, 198, 190, 182, 171, 159, 145, 138, 134, 135, 133]
MEGABASES += [114, 107, 102, 90, 83, 80, 59, 64, 47, 51, 156, 57]
BEDTOOLS = {
    "map": "bedtools intersect -sorted -c -a {} -b {}",
    "cover": "bedtools merge -i {}",
    "nearest": "bedtools closest -a {} -b {}",
}


def simulate(path, count, is_sorted):
    """Regions of about 250 bases, anywhere in a human genome."""
    random, lengths = np.random.default_rng(count), np.array(MEGABASES) * 10**6
    names = np.array([f"chr{name}" for name in (*range(1, 23), "X", "Y")])
    chromosome = random.choice(len(names), count, p=lengths / lengths.sum())
    start = random.integers(lengths[chromosome])
    end = start + 1 + random.lognormal(5.2, 0.8, count).astype(int)
    table = pa.table({"chr": pa.array(names).take(chromosome), "start": start, "end": end})
    if is_sorted:
        table = table.sort_by([("chr", "ascending"), ("start", "ascending")])
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    pyarrow.csv.write_csv(table, path, options)


def time_python(python, tool, job, files, cores):
    """The seconds and CPU seconds of a whole program, the seconds of its query, and its figure."""
    command = [python, Path(__file__).with_name("regions_jobs.py"), tool, job, *files, str(cores)]
    start, used = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr[-2000:])
    whole = time.perf_counter() - start, sum(os.times()[2:4]) - used
    return *whole, *map(float, done.stdout.split()[-2:])


def time_bedtools(job, files, is_sorted, cores):
    sort = f"<(LC_ALL=C sort -k1,1 -k2,2n -S 2G --parallel={cores} '{{}}')"
    inputs = [f"'{path}'" if is_sorted else sort.format(path) for path in files]
    return measure(BEDTOOLS[job].format(*inputs)).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000_000, 1_000_000])
    parser.add_argument("--sorted", action="store_true", help="sorted files, as bedtools needs")
    parser.add_argument("--jobs", nargs="+", default=list(BEDTOOLS), choices=list(BEDTOOLS))
    parser.add_argument("--repeats", type=int, default=3, help="the best is shown")
    parser.add_argument("--no-bedtools", action="store_true")
    options = parser.parse_args()

    cores, order = len(os.sched_getaffinity(0)), "sorted" if options.sorted else "unsorted"
    files = [options.folder / f"{size}.{order}.bed" for size in options.sizes]
    options.folder.mkdir(parents=True, exist_ok=True)
    for path, size in zip(files, options.sizes, strict=True):
        if not path.exists():
            simulate(path, size, options.sorted)

    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    pythons = {"gpfdask": sys.executable, "polars-bio": options.peers, "pyranges1": options.peers}
    rows = [["Job", "Tool", "Whole program", "Its CPU", "Query alone", "Overlaps or rows"]]
    for job in options.jobs:
        for tool, python in pythons.items():
            runs = [time_python(python, tool, job, files, cores) for _ in range(options.repeats)]
            *seconds, figure = map(min, zip(*runs, strict=True))
            rows.append([job, tool, *map("{:.2f}".format, seconds), f"{figure:,.0f}"])
        if not options.no_bedtools:
            whole = time_bedtools(job, files, options.sorted, cores)
            rows.append([job, "bedtools", f"{whole:.2f}", "", "", ""])
    print_table(*rows)


if __name__ == "__main__":
    main()
