"""What the kinship of all pairs of a large cohort costs: python benchmarks/identity.py

Set OPENBLAS_NUM_THREADS=1, as the command line does, since threads that wait count as CPU time.
"""

import time

import numpy as np

from gpfdask.qc.identity.kinship import MOST_SITES, Cohort, Sketch
from gpfdask.reads.genome import Genome

SAMPLES = 1000

if __name__ == "__main__":
    genotypes = np.random.default_rng(0).integers(-1, 3, (SAMPLES, MOST_SITES), np.int8)
    sketch, start = Sketch(np.arange(MOST_SITES) << 12, genotypes), time.process_time()
    list(Cohort(list(map(str, range(SAMPLES))), sketch, Genome.of()).pairs())
    print(f"{SAMPLES:,} samples at {MOST_SITES:,} sites: {time.process_time() - start:.1f} CPU s")
