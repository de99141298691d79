"""Measures the memory of the task that calls a contig's structural variants, against its estimate.

    structural_memory.py [--scale FACTOR]

The evidence is made up: deletions that some samples carry, and junctions of three stray molecules.
"""

import argparse
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import print_table

from gpfdask.caller.ploidy import Ploidy
from gpfdask.formats.fasta import Reference
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.structural import joining, records
from gpfdask.structural.breakends import Junction, right_of
from gpfdask.structural.depth import Depth
from gpfdask.structural.libraries import Cohort, Sample
from gpfdask.structural.room import Room
from gpfdask.structural.support import SAMPLE_BITS, Support, narrowed

# Samples, junctions, and the carriers of each.
CASES = [(1, 1500, 0), (1, 1500, 1), (50, 600, 25), (1000, 1000, 0), (1000, 100, 100)]
APART, MOLECULES = 3000, 15  # bases between two junctions; molecules of each kind in a carrier


def job_of(folder, samples, junctions):
    (folder / "ref.fa").write_text(f">c\n{'ACGT' * (APART * (junctions + 1) // 4)}\n")
    reference = Reference.open(folder / "ref.fa")
    contigs, names = reference.header.contigs, [f"s{number}" for number in range(samples)]
    members = [Sample(name, Ploidy.of(2), Depth(), True) for name in names]
    cohort = Cohort(members, np.arange(samples), np.full(samples, 400), np.full(samples, 800))
    info, header = PartitionInfo.of(contigs, 1 << 30), records.header(contigs, names)
    return joining.Job(info, reference, cohort, header, None, 1e12)


def supports_of(samples, junctions, carriers):
    rng, rows = np.random.default_rng(0), []
    for pos in range(APART, APART * (junctions + 1), APART):
        junction = Junction(-right_of(0, pos), right_of(0, pos + 1000))
        owners = rng.permutation(samples)[:carriers].repeat(MOLECULES)
        owners = owners if carriers else rng.integers(0, samples, 3)
        split, paired = rng.integers(0, 1 << 62, (2, len(owners))) & ~SAMPLE_BITS | owners
        spanning = [narrowed(rng.poisson(20 if carriers else 60, samples)).tobytes()] * 2
        molecules = split, paired if carriers else paired[:0]
        rows += [
            ((*junction, *Support(end, 3, 3, *spanning, b"", b"", *molecules)), 0) for end in (0, 1)
        ]
    return joining._addressed(rows, joining.SUPPORTS).select(joining.SUPPORTS.names)


def measured(samples, junctions, carriers):
    """A row of the table. Python's peak and Arrow's are added, though they may not coincide."""
    with tempfile.TemporaryDirectory() as folder:
        job = job_of(Path(folder), samples, junctions)
        joining._call(supports_of(samples, 2, 1), 0, job)  # loads all that is needed
        supports, usual = supports_of(samples, junctions, carriers), pa.default_memory_pool()
        pa.set_memory_pool(pool := pa.proxy_memory_pool(usual))
        tracemalloc.start()
        events = len(joining._call(supports, 0, job)[0])
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory() + supports.nbytes
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    estimate = Room(supports, 0, samples, "c", job.memory).needed(events)
    return [samples, junctions, carriers, events, f"{peak / 1e6:.1f}", f"{estimate / 1e6:.1f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="of the number of junctions")
    scale = parser.parse_args().scale
    rows = [measured(samples, round(scale * count), own) for samples, count, own in CASES]
    print_table(["Samples", "Junctions", "Carriers", "Events", "Peak, MB", "Estimate, MB"], *rows)


if __name__ == "__main__":
    main()
