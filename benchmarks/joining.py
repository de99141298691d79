"""How the cost of `gpfdask genotype` grows from 20 gVCFs to 200.

Twenty people of one simulated population are sequenced and called. The larger cohort has each of
their gVCFs ten times, under other names.
"""

import gzip
import tempfile
from pathlib import Path

import numpy as np
from common import GPFDASK, measure, print_table

import gpfdask as gpf
from gpfdask.workflows import simulation

PEOPLE, COPIES, BASES, MEMORY = 20, 10, 500_000, "2GB"


def make_gvcfs(folder):
    rng = np.random.default_rng(0)
    contigs = simulation.random_genome(rng, {"chr1": BASES})
    variants = simulation.random_variants(rng, contigs, spacing=100)
    frequencies = rng.beta(0.3, 1, len(variants))
    reference = simulation.write_fasta(folder / "ref.fa", contigs)
    for person in range(PEOPLE):
        drawn = rng.random((len(variants), 2)) < frequencies[:, None]
        own = [v._replace(genotype=tuple(pair)) for v, pair in zip(variants, drawn, strict=True)]
        reads = folder / "1.fq", folder / "2.fq"
        simulation.write_reads(rng, reads, contigs, own, depth=20)
        gpf.germline(reference, *reads, sample="NAME", gvcf=True, output=folder, force=True).run()
        text = gzip.decompress((folder / "NAME.g.vcf.gz").read_bytes())
        for copy in range(COPIES):
            named = text.replace(b"\tNAME\n", f"\tp{person}.{copy}\n".encode())
            (folder / f"{copy}.{person}.g.vcf.gz").write_bytes(gzip.compress(named, 1))


def join(folder, pattern):
    gvcfs = sorted(folder.glob(pattern))
    flags = "-r", "ref.fa", "-o", "joint.vcf.gz", "--memory", MEMORY
    cost = min(measure(*GPFDASK, "genotype", *flags, *gvcfs, folder=folder) for _ in range(2))
    return len(gvcfs), cost


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        make_gvcfs(Path(name))
        costs = [join(Path(name), pattern) for pattern in ("0.*.g.vcf.gz", "?.*.g.vcf.gz")]
    print_table(
        ["gVCFs", "Seconds", "Over the first", f"Peak GB, with --memory {MEMORY}"],
        *(
            [
                n,
                f"{c.seconds:.1f}",
                f"{c.seconds / costs[0][1].seconds:.1f}",
                f"{c.peak_bytes / 1e9:.2f}",
            ]
            for n, c in costs
        ),
    )
