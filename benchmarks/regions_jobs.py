"""One tool's go at one job, from BED files to a frame in memory. benchmarks/regions.py runs it.

    regions_jobs.py TOOL JOB FIRST.bed SECOND.bed CORES

It prints the seconds of the query alone, and a figure to check the result by.
"""

import sys
import time


def gpfdask(cores):
    import gpfdask.regions as gl

    gl.set_master(f"local[{cores}]")
    read = gl.load_from_file
    return {
        "map": lambda a, b: read(a).map(read(b)).materialize().regs.count_REF_EXP.sum(),
        "cover": lambda a, b: len(read(a).cover(1, "ANY").materialize().regs),
        "nearest": lambda a, b: len(
            read(a).join(read(b), [gl.DLE(10**9), gl.MD(1)], "BOTH").materialize().regs
        ),
    }


def pyranges1(cores):
    import pandas as pd
    import pyranges1 as pr

    def read(path):
        """Several times as fast as its own read_bed."""
        types = {"Chromosome": "category", "Start": "int32", "End": "int32"}
        frame = pd.read_csv(path, sep="\t", names=list(types), dtype=types, engine="pyarrow")
        return pr.PyRanges(frame)

    return {
        "map": lambda a, b: read(a).count_overlaps(read(b)).Count.sum(),
        "cover": lambda a, b: len(read(a).merge_overlaps(slack=1)),
        "nearest": lambda a, b: len(read(a).nearest_ranges(read(b))),
    }


def polars_bio(cores):
    import polars as pl
    import polars_bio as pb

    pb.set_option(pb.POLARS_BIO_MAX_THREADS, cores)
    eager = {"output_type": "polars.DataFrame"}

    def read(path):
        """Faster than its own read_bed."""
        types = {"chrom": pl.String, "start": pl.Int32, "end": pl.Int32}
        frame = pl.read_csv(path, separator="\t", has_header=False, schema=types)
        frame.config_meta.set(coordinate_system_zero_based=True)
        return frame

    return {
        "map": lambda a, b: pb.count_overlaps(read(a), read(b), **eager)["count"].sum(),
        "cover": lambda a, b: len(pb.merge(read(a), min_dist=1, **eager)),
        "nearest": lambda a, b: len(pb.nearest(read(a), read(b), **eager)),
    }


if __name__ == "__main__":
    tool, job, first, second, cores = sys.argv[1:]
    jobs = {"gpfdask": gpfdask, "pyranges1": pyranges1, "polars-bio": polars_bio}[tool](cores)
    start = time.perf_counter()
    figure = jobs[job](first, second)
    print(time.perf_counter() - start, int(figure))
