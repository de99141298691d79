"""De novo variants and phase in a simulated trio: python benchmarks/trio.py FASTA [--megabases 10]

The parents draw their alleles from one population, on the first bases of a real genome. The child
gets a copy of each, and a new SNV or indel every 10 kb. The trio is called jointly, and from gVCFs.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pysam
from common import GPFDASK, measure, print_table

from gpfdask.workflows import simulation

NAMES = "father", "mother", "child"


def first_bases(fasta, count):
    contigs = {}
    with pysam.FastxFile(str(fasta)) as file:
        for contig in file:
            if (left := count - sum(map(len, contigs.values()))) > 0:
                contigs[contig.name] = contig.sequence.upper().replace("N", "").encode()[:left]
    return contigs


def simulate(folder, contigs, depths, seed):
    """Write the reads, and as truth.vcf the child's variants, as paternal|maternal."""
    rng = np.random.default_rng(seed)
    sites = simulation.random_variants(rng, contigs, spacing=300)
    is_new = rng.random(len(sites)) < 0.037
    frequencies = rng.beta(0.5, 1, len(sites)) * ~is_new
    father, mother = (
        [
            site._replace(genotype=tuple(rng.binomial(1, f, 2)))
            for site, f in zip(sites, frequencies, strict=True)
        ]
        for _ in range(2)
    )
    child = [
        own._replace(genotype=[(0, 1), (1, 0)][rng.integers(2)] if new else own.genotype[::-1])
        for own, new in zip(simulation.child_of(mother, father), is_new, strict=True)
    ]
    simulation.write_fasta(folder / "ref.fa", contigs)
    simulation.write_vcf(folder / "truth.vcf", contigs, child)
    simulation.write_vcf(folder / "new.vcf", contigs, [child[at] for at in np.flatnonzero(is_new)])
    for name, variants, depth in zip(NAMES, (father, mother, child), depths, strict=True):
        paths = [folder / f"{name}_{side}.fq.gz" for side in (1, 2)]
        simulation.write_reads(rng, paths, contigs, variants, depth)


def call(folder, flags):
    rows = "".join(f"{name},{name}_1.fq.gz,{name}_2.fq.gz\n" for name in NAMES)
    (folder / "trio.csv").write_text(f"sample,fastq_1,fastq_2\n{rows}")
    (folder / "trio.ped").write_text("f child father mother 0 2\n")
    both = "-r", "ref.fa", "--pedigree", "trio.ped", *flags
    measure(*GPFDASK, "run", *both, "--samplesheet=trio.csv", "--gvcf", "-o", "out", folder=folder)
    gvcfs = (f"out/{name}.g.vcf.gz" for name in NAMES)
    measure(*GPFDASK, "genotype", *both, *gvcfs, "-o", "joined.vcf.gz", folder=folder)


def records(path):
    with pysam.VariantFile(str(path)) as file:
        return {(record.contig, record.pos): record for record in file}


def scores(folder, path):
    """A flag is right at the position of a planted variant."""
    calls, truth, new = (records(folder / name) for name in (path, "truth.vcf", "new.vcf"))
    flagged = {place for place, record in calls.items() if "DENOVO" in record.info}
    indels = {place for place, record in new.items() if len(record.ref) != len(record.alts[0])}
    kinds = new.keys() - indels, indels, new.keys() & calls.keys()
    found = [f"{len(own & flagged)} of {len(own)}" for own in kinds]
    child = {place: record.samples["child"] for place, record in calls.items()}
    heterozygous = {place: own for place, own in child.items() if len(set(own["GT"])) > 1}
    inherited = {at: own.alleles for at, own in heterozygous.items() if own.get("PS") == 1}
    true = {place: record.samples[0].alleles for place, record in truth.items()}
    wrong = sum(true.get(place) == alleles[::-1] for place, alleles in inherited.items())
    return *found, len(flagged - new.keys()), f"{len(inherited)} of {len(heterozygous)}", wrong


def report(folder):
    print_table(
        (
            "Called",
            "New SNVs",
            "New indels",
            "Those with a record",
            "False",
            "Phased by parent",
            "Wrongly",
        ),
        ("Jointly", *scores(folder, "out/variants.vcf.gz")),
        ("From gVCFs", *scores(folder, "joined.vcf.gz")),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fasta", type=Path)
    parser.add_argument("--megabases", type=float, default=10)
    parser.add_argument("--depths", type=float, nargs=3, default=[30] * 3, help=", ".join(NAMES))
    parser.add_argument("--seed", type=int, default=1)
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        contigs = first_bases(options.fasta, int(options.megabases * 1e6))
        simulate(Path(folder), contigs, options.depths, options.seed)
        call(Path(folder), flags)
        report(Path(folder))


if __name__ == "__main__":
    main()
