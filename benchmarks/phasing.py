"""Phase beside WhatsHap's, and its cost: python benchmarks/phasing.py FOLDER ... [--whatshap PATH]

Each folder has ref.fa, reads_1.fq.gz, reads_2.fq.gz and truth.vcf.gz. WhatsHap phases the same
calls from the same reads, with its defaults. A switch is a pair of neighbours in a phase set whose
phase differs from the truth's, among the sites that the truth has phased with the same alleles.
"""

import argparse
import itertools
import tempfile
from collections import defaultdict
from pathlib import Path

import pysam
from common import GPFDASK, measure, print_table


def heterozygotes(path):
    """The sample's passing heterozygous records."""
    with pysam.VariantFile(str(path)) as file:
        for record in file:
            alleles = record.samples[0].alleles
            if None not in alleles and len(set(alleles)) == 2 and set(record.filter) <= {"PASS"}:
                yield record


def phase_sets(path):
    """For each set, the first allele of its sites, by their place and alleles."""
    sets = defaultdict(dict)
    for record in heterozygotes(path):
        if (sample := record.samples[0]).phased:
            site = record.contig, record.pos, record.ref, frozenset(sample.alleles)
            sets[record.contig, sample.get("PS")][site] = sample.alleles[0]
    return list(sets.values())


def scores(path, truth):
    """Phased sites, the pairs of neighbours that the truth can judge, and those switched."""
    true = {
        site: (n, first) for n, own in enumerate(phase_sets(truth)) for site, first in own.items()
    }
    sets, pairs, switched = phase_sets(path), 0, 0
    for own in sets:
        known = [(true[site][0], true[site][1] == own[site]) for site in own if site in true]
        for (one_set, one), (other_set, other) in itertools.pairwise(known):
            pairs += one_set == other_set
            switched += one_set == other_set and one != other
    return sum(len(own) for own in sets if len(own) > 1), pairs, switched


def rows_for(sample, folder, whatshap):
    (reference := folder / "ref.fa").symlink_to(sample.resolve() / "ref.fa")
    reads = "-1", sample / "reads_1.fq.gz", "-2", sample / "reads_2.fq.gz", "--sample", "s"
    measure(*GPFDASK, "run", "-r", reference, *reads, "-o", folder, "--keep-bam", "--cores", 1)
    found = {"gpfdask": folder / "variants.vcf.gz"}
    if whatshap:
        found["WhatsHap"], plain = folder / "whatshap.vcf", folder / "plain.vcf"
        unphase = f"{whatshap} unphase {found['gpfdask']} > {plain}"
        measure(f"samtools faidx {reference} && {unphase}")
        measure(
            whatshap, "phase", "-r", reference, "-o", found["WhatsHap"], plain, folder / "s.bam"
        )
    for name, path in found.items():
        sites = sum(1 for _ in heterozygotes(path))
        yield sample.name, name, sites, *scores(path, sample / "truth.vcf.gz")


def cost_of(sample, folder, rounds):
    """The least CPU seconds of a whole run with phasing, and without."""
    reads = "-1", sample / "reads_1.fq.gz", "-2", sample / "reads_2.fq.gz"
    run = *GPFDASK, "run", "-r", folder / "ref.fa", *reads, "-o", folder / "timed", "--force"
    both = [[measure(*run, *flags)[1] for flags in ([], ["--skip=phase"])] for _ in range(rounds)]
    return [f"{min(seconds):.1f}" for seconds in zip(*both, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("samples", nargs="+", type=Path)
    parser.add_argument("--whatshap", help="its program")
    parser.add_argument("--rounds", type=int, default=0, help="of timing, with and without phase")
    options, rows, costs = parser.parse_args(), [], []
    for sample in options.samples:
        with tempfile.TemporaryDirectory() as folder:
            rows += rows_for(sample, Path(folder), options.whatshap)
            if options.rounds:
                costs.append((sample.name, *cost_of(sample, Path(folder), options.rounds)))
    print_table(("Reads", "By", "Heterozygous", "Phased", "Pairs judged", "Switched"), *rows)
    if costs:
        print_table(("Reads", "CPU with phase, s", "Without, s"), *costs)


if __name__ == "__main__":
    main()
