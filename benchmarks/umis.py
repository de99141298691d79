"""Rare alleles with UMIs: python benchmarks/umis.py [--length BASES] [--library simplex duplex]

A random sequence is covered by `--molecules` molecules, and has an allele every 100 bases in a
`--fraction` of them. Each library is run with --low-fraction, from FASTQ. With `--blind` the same
reads are also run without their UMIs, which shows what those add.
"""

import argparse
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pysam
import umi_library
from common import GPFDASK, measure, print_table

from gpfdask.workflows.simulation import write_fasta


def edited(bases, pos, ref, alt):
    """The sequence with one allele, by which any two spellings of it are equal."""
    return bases[:pos] + alt + bases[pos + len(ref) :]


def score(path, bases, alleles):
    """The SNVs and the indels that pass, and the number of false calls that do."""
    with pysam.VariantFile(path) as file:
        passing = [x for x in file if "PASS" in x.filter]
    calls = {edited(bases, x.start, x.ref, alt) for x in passing for alt in x.alts}
    snvs, indels = (
        {edited(bases, *x) for x in alleles if (len(x.ref) == len(x.alt)) == is_snv}
        for is_snv in (True, False)
    )
    found = (f"{len(own & calls)} of {len(own)}" for own in (snvs, indels))
    return *found, len(calls - snvs - indels)


def without_umis(paths, is_duplex):
    """Copies of the files, less the UMIs in their bases or names."""
    start = (umi_library.HALF + umi_library.SPACER) * is_duplex
    for path in paths:
        with pysam.FastxFile(path) as reads, (copy := path.with_suffix(".fastq")).open("w") as file:
            for read in reads:
                name = re.sub(":[ACGT]+$", "", read.name)
                file.write(f"@{name}\n{read.sequence[start:]}\n+\n{read.quality[start:]}\n")
        yield copy


def rows(folder, library, options):
    rng, is_duplex = np.random.default_rng(options.seed), library == "duplex"
    bases = "".join(rng.choice(list("ACGT"), options.length + 2 * umi_library.WIDEST))
    reference = write_fasta(folder / "ref.fa", {"panel": bases.encode()})
    alleles, paths = umi_library.plant(rng, bases), [folder / "s_1.fq", folder / "s_2.fq"]
    design = options.molecules, options.fraction, is_duplex, options.copies
    molecules = umi_library.write_library(rng, paths, bases, alleles, *design)
    runs = {library: (paths, ["--umi", umi_library.DUPLEX_STRUCTURE] * is_duplex)}
    if options.blind:
        runs[f"{library}, without UMIs"] = list(without_umis(paths, is_duplex)), []
    for number, (name, ((first, second), flags)) in enumerate(runs.items()):
        output = folder / f"out{number}"
        files = "-r", reference, "-1", first, "-2", second, "-o", output, "--keep-bam"
        cost = measure(*GPFDASK, "run", *files, *flags, "--low-fraction", "--cores", options.cores)
        counts = json.loads((output / "run.json").read_text())["counts"]["markdup"]
        pairs = (counts["reads_examined"] - counts["duplicate_reads"]) // 2
        scores = score(output / "variants.vcf.gz", bases, alleles)
        costs = f"{cost.cpu_seconds:.0f}", f"{cost.peak_bytes / 1e9:.1f}"
        yield name, f"{counts['reads_examined']:,}", f"{pairs:,} of {molecules:,}", *scores, *costs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    libraries = ["simplex", "duplex"]
    parser.add_argument("--library", nargs="+", choices=libraries, default=libraries)
    parser.add_argument("--length", type=int, default=20_000)
    parser.add_argument("--molecules", type=int, default=5000, help="over each base")
    parser.add_argument("--copies", type=float, default=3, help="pairs of a molecule, on average")
    parser.add_argument("--fraction", type=float, default=0.005)
    parser.add_argument("--blind", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a folder for the reads and the results")
    options, table = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as temporary:
        for library in options.library:
            (folder := Path(options.keep or temporary, library)).mkdir(parents=True)
            table += rows(folder, library, options)
    heads = "Library", "Reads", "Molecules", "SNVs", "Indels", "False", "CPU seconds", "Peak GB"
    print_table(heads, *table)


if __name__ == "__main__":
    main()
