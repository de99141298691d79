"""What the checks of contamination and identity cost: python benchmarks/identity.py [SAMPLE_FOLDER]

They are timed within one run, in CPU seconds: the difference of two runs is less than their noise.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import SHARED, link_inputs, print_table

import gpfdask as gpf
from gpfdask.caller import process as caller
from gpfdask.qc.identity.kinship import MOST_SITES, Cohort, Sketch
from gpfdask.reads.genome import Genome

PARTS = [
    (gpf.IdentityProcess, "collect"),
    (gpf.IdentityProcess, "finish"),
    (caller, "AlleleCounter"),
    (caller, "known_snps"),
    (caller.Evidence, "of"),
    (caller, "estimate"),
]
seconds = []


def timed(function):
    def wrapper(*arguments):
        start, earlier = time.thread_time(), len(seconds)
        result = function(*arguments)
        seconds[earlier:] = [time.thread_time() - start]  # in the place of the parts within it
        return result

    return wrapper


def row_for(title, client, make):
    """Of the second run, when the kernels are loaded."""
    for _ in range(2):
        seconds.clear()
        start = time.process_time()
        make().run(client)
    whole = time.process_time() - start
    return title, f"{whole:.1f}", f"{sum(seconds):.2f}", f"{sum(seconds) / whole:.1%}"


def seconds_for_pairs(samples):
    genotypes = np.random.default_rng(0).integers(-1, 3, (samples, MOST_SITES), np.int8)
    sketch, start = Sketch(np.arange(MOST_SITES) << 12, genotypes), time.process_time()
    list(Cohort(list(map(str, range(samples))), sketch, Genome.of()).pairs())
    return time.process_time() - start


def main(sample):
    for owner, name in PARTS:
        setattr(owner, name, timed(getattr(owner, name)))
    with tempfile.TemporaryDirectory() as name, gpf.local_client(cores=1) as client:
        link_inputs(sample, folder := Path(name))
        files = [folder / name for name in ("ref.fa", "reads_1.fq.gz", "reads_2.fq.gz")]
        known = [path for path in [folder / "known.vcf.gz"] if path.exists()]
        row = row_for(sample.name, client, lambda: gpf.germline(*files, known_sites=known))
    print_table(("Sample", "Run, CPU s", "Identity", "Share"), row)
    print(f"All pairs of 1,000 samples at {MOST_SITES:,} sites: {seconds_for_pairs(1000):.1f} s")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else SHARED / "data/real/na12878_250kb")
