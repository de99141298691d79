"""Simulate a 30x sample of real human sequence: by default, the 10 Mb sample of the docs.

Writes ref.fa, reads_1.fq.gz, reads_2.fq.gz, truth.vcf.gz, confident.bed and known.vcf.gz. This is
the SAMPLE folder that other benchmarks take.

The reference is a stretch of GRCh37's chromosome X (the Genome Reference Consortium's; NC_000023.10
at NCBI), cut into three contigs. Debian's smalt-examples has the first 70 Mb of that chromosome.
Variants, PCR duplicates and PCR slippage are drawn here. The sequencing errors are the HiSeq 2500
profile of art_illumina (Huang et al. 2012; Debian's art-nextgen-simulation-tools).
"""

import argparse
import gzip
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pysam
from common import CHROMOSOME_X, measure
from human_variants import MARGIN, draw_variants, haplotype, write_vcf

from gpfdask.workflows.simulation import write_fasta

FIRST, LAST = 3_000_000, 69_999_930  # from past the pseudo-autosomal gaps, to the end of Debian's
CONTIG_SHARES = {"chr1": 0.55, "chr2": 0.35, "chr10": 0.10}  # which is not their sorted order
READ_LENGTH, DEPTH, DUPLICATE_RATE = 150, 30, 0.08
HOTSPOT, HOTSPOT_DEPTH = slice(10_000, 15_000), 10_000
KNOWN = 0.95  # of the sample's variants are among the known sites, as in dbSNP
HOMOPOLYMER = re.compile(r"A{9,}|C{9,}|G{9,}|T{9,}")
COMPLEMENT = str.maketrans("ACGT", "TGCA")


def cut_reference(source, megabases, seed):
    """Cut the contigs from chromosome X. Each seed takes another stretch."""
    with pysam.FastxFile(str(source)) as fasta:
        usable = next(fasta).sequence[FIRST:LAST].upper()
    size = int(megabases * 1e6)
    if size >= len(usable):
        sys.exit(f"{source} has room for {len(usable) // 10**6} megabases at most")
    contigs, at = {}, (seed - 1) * size % (len(usable) - size)
    for name, share in CONTIG_SHARES.items():
        contigs[name] = usable[at : (at := at + int(size * share))]
    return contigs


def write_reference(folder, contigs):
    write_fasta(folder / "ref.fa", {name: bases.encode() for name, bases in contigs.items()})
    pysam.faidx(str(folder / "ref.fa"))
    with (folder / "confident.bed").open("w") as bed:
        for name, bases in contigs.items():
            for stretch in re.finditer("[ACGT]{2000,}", bases):
                bed.write(f"{name}\t{stretch.start() + MARGIN}\t{stretch.end() - MARGIN}\n")


def draw_fragments(rng, sequence, depth):
    """Shear one haplotype and amplify it. The longer a homopolymer, the more often PCR slips."""

    def slip(run):
        if rng.random() >= min(0.2, 0.008 * (len(run[0]) - 8)):
            return run[0]
        return run[0][1:] if rng.random() < 0.7 else run[0] + run[0][0]

    count = int(len(sequence) * depth / (2 * READ_LENGTH))
    lengths = np.clip(rng.normal(400, 80, count), READ_LENGTH + 10, 900).astype(int)
    starts = rng.integers(0, len(sequence) - lengths)
    copy_counts = rng.geometric(1 - DUPLICATE_RATE, count)
    fragments = []
    for start, length, copies in zip(starts, lengths, copy_counts, strict=True):
        fragment = HOMOPOLYMER.sub(slip, sequence[start : start + length])
        if "N" not in fragment:
            flipped = fragment.translate(COMPLEMENT)[::-1]
            fragments += [flipped if rng.random() < 0.5 else fragment] * copies
    return fragments


def write_reads(folder, fragments, seed):
    """Have ART read both ends of each fragment, under names like Illumina's."""
    library = folder / "fragments.fa"
    with library.open("w") as fasta:
        for number, fragment in enumerate(fragments):
            spot, tile = divmod(number, 28)
            x, y = 1000 + spot % 700 * 41, 1000 + spot // 700 * 37
            fasta.write(f">SIM:1:FLOWCELL:1:{1101 + tile}:{x}:{y}\n{fragment}\n")
    art = f"art_illumina -ss HS25 -amp -p -na -q -l {READ_LENGTH} -c 1 -rs {seed}"
    measure(f"{art} -i {library.name} -o art", folder=folder)
    library.unlink()
    for mate in (1, 2):
        raw = folder / f"art{mate}.fq"
        with raw.open() as lines, gzip.open(folder / f"reads_{mate}.fq.gz", "wt", 4) as fastq:
            for number, line in enumerate(lines):
                is_name = number % 4 == 0
                fastq.write(f"{line.rpartition('-')[0]} {mate}:N:0:1\n" if is_name else line)
        raw.unlink()


def write_sample(folder, contigs, seed, has_hotspot):
    """The docs' figures are of these very reads, so the order of the draws must stay as it is."""
    rng = np.random.default_rng(seed)
    truth = {name: draw_variants(rng, bases) for name, bases in contigs.items()}
    known = {  # among them, another person's variants
        name: [one for one in truth[name] if rng.random() < KNOWN] + draw_variants(rng, bases)
        for name, bases in contigs.items()
    }
    fragments = []
    for name, bases in contigs.items():
        for copy in (0, 1):
            spelled = haplotype(bases, truth[name], copy)
            fragments += draw_fragments(rng, spelled, DEPTH / 2)
            if has_hotspot and name == "chr2":
                fragments += draw_fragments(rng, spelled[HOTSPOT], HOTSPOT_DEPTH / 2)

    folder.mkdir(parents=True, exist_ok=True)
    write_reference(folder, contigs)
    write_vcf(folder / "truth.vcf", contigs, truth, has_genotypes=True)
    write_vcf(folder / "known.vcf", contigs, known, has_genotypes=False)
    write_reads(folder, [fragments[index] for index in rng.permutation(len(fragments))], seed)
    print(f"{len(fragments):,} pairs and {sum(map(len, truth.values())):,} variants in {folder}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--megabases", type=float, default=10)
    parser.add_argument("--seed", type=int, default=1, help="also chooses the stretch")
    parser.add_argument("--hotspot", action="store_true", help="add 5 kb at 10,000x to chr2")
    parser.add_argument("--source", type=Path, default=CHROMOSOME_X, help="chromosome X, as FASTA")
    given = parser.parse_args()
    if not given.source.exists():
        parser.error(f"{given.source} is missing: install smalt-examples, or give --source")
    if not shutil.which("art_illumina"):
        parser.error("art_illumina is missing: install art-nextgen-simulation-tools")
    reference = cut_reference(given.source, given.megabases, given.seed)
    write_sample(given.folder, reference, given.seed, given.hotspot)
