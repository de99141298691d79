"""The CPU time of a whole `gpfdask run --gvcf` on the kinds of sequence that cost the caller most.

hard_regions.py [--length BASES] [--only NAME]

Each region lies between two plain flanks of 5 kb, and is read in pairs of 150 bases.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam
from common import GPFDASK, measure, print_table

from gpfdask.workflows import simulation

FLANK = 5000
MONOMER = 171  # of alpha satellite
UNITS = b"A", b"AT", b"GT", b"CAG", b"AAAG", b"AAAAT", b"CATTC", b"GGAAT", b"GGGGCC", b"TTAGGG"


class Region(NamedTuple):
    sequence: str  # "plain", "satellite" or "repeats"
    divergence: float  # of each copy from the reference
    indel_share: float
    copies: int = 2
    depth: int = 30
    is_amplified: bool = False  # a tenth as long, and read without its flanks


REGIONS = {
    "plain": Region("plain", 0.001, 0.1),
    "dense": Region("plain", 0.04, 0.15),
    "satellite": Region("satellite", 0.005, 0.1),
    "tandem": Region("repeats", 0.01, 0.5),
    "collapsed": Region("plain", 0.02, 0.15, copies=20, depth=300),
    "deep": Region("plain", 0.003, 0.1, depth=30_000, is_amplified=True),
}


def random_bases(rng, length):
    return rng.choice(np.frombuffer(b"ACGT", np.uint8), length).tobytes()


def mutated(rng, bases, rate, indel_share):
    """With SNPs, deletions of a base, and insertions of up to five."""
    changed = bytearray(bases)
    for at in np.flatnonzero(rng.random(len(bases)) < rate)[::-1].tolist():
        if rng.random() >= indel_share:
            changed[at] = rng.choice([base for base in b"ACGT" if base != bases[at]])
        elif rng.random() < 0.5:
            del changed[at]
        else:
            changed[at:at] = random_bases(rng, rng.integers(1, 6))
    return bytes(changed)


def reference_of(rng, sequence, length):
    if sequence == "satellite":
        return mutated(rng, random_bases(rng, MONOMER) * (length // MONOMER), 0.02, 0)
    if sequence == "repeats":
        tracts = (unit * (length // len(UNITS) // len(unit)) for unit in UNITS)
        return mutated(rng, b"".join(tracts), 1 / 60, 0.3)
    return random_bases(rng, length)


def simulate(folder, region, length):
    rng = np.random.default_rng(0)
    middle = reference_of(rng, region.sequence, length // (10 if region.is_amplified else 1))
    left, right = random_bases(rng, FLANK), random_bases(rng, FLANK)
    simulation.write_fasta(folder / "ref.fa", {"region": left + middle + right})
    copies = [mutated(rng, middle, *region[1:3]) for _ in range(region.copies)]
    read = {str(n): x if region.is_amplified else left + x + right for n, x in enumerate(copies)}
    paths = folder / "1.fq", folder / "2.fq"
    simulation.write_reads(rng, paths, read, [], region.depth / region.copies)


def row(name, length):
    with tempfile.TemporaryDirectory() as scratch:
        simulate(folder := Path(scratch), REGIONS[name], length)
        inputs = "-r", "ref.fa", "-1", "1.fq", "-2", "2.fq", "--sample", "s"
        cost = measure(*GPFDASK, "run", *inputs, "-o", "out", "--gvcf", "--cores=1", folder=folder)
        with pysam.VariantFile(str(folder / "out/variants.vcf.gz")) as calls:
            flags = [record.info["BOUNDED"] for record in calls]
    return name, f"{cost.cpu_seconds:.1f}", f"{len(flags):,}", sum(flags)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--length", type=int, default=20_000, help="of a region")
    parser.add_argument("--only", choices=REGIONS)
    options = parser.parse_args()
    row("dense", 2000)  # compiles the kernels, if they are not cached
    rows = [row(name, options.length) for name in REGIONS if options.only in (None, name)]
    print_table(["Region", "CPU seconds", "Records", "Bounded"], *rows)
