"""`gpfdask annotate` beside `bcftools annotate`, and the filters of the results view.

annotation.py [VARIANTS] [CORES]    five million by default, from a source ten times as large
"""

import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pysam
from common import GPFDASK, measure, print_table

from gpfdask.formats import bgzf
from gpfdask.reads.ragged import Ragged, gather

CONTIGS, BASES_PER_SITE, SITES_PER_VARIANT, INDELS = 20, 20, 10, 0.12
VARIANTS_PER_GENE, TRANSCRIPTS, EXONS, EXON_LENGTH, INTRON_LENGTH = 250, 4, 10, 120, 2500
HEADER = """##fileformat=VCFv4.2
##INFO=<ID=AC,Number=A,Type=Integer,Description="">
##INFO=<ID=AN,Number=1,Type=Integer,Description="">
##INFO=<ID=pop_AF,Number=A,Type=Float,Description="">
##INFO=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="">
{}#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO{}
"""
FILTERS = [
    {"gene": "G3_1"},
    {"consequence": "HIGH"},
    {"frequency": 0.001},
    {"consequence": "MODERATE", "frequency": 0.01, "quality": 30},
    {"quality": 5000},
]


def joined(*columns):
    texts = (one if isinstance(one, str) else pa.array(one).cast(pa.string()) for one in columns)
    return bgzf.compress(Ragged.from_arrow(pc.binary_join_element_wise(*texts, "\n", "")).values)


def plant_genes(bases, contig, count):
    """Give the contig open reading frames, and yield their lines of GFF3."""
    step = EXON_LENGTH + INTRON_LENGTH
    for number in range(count):
        first, gene = 100 + number * (len(bases) // count), f"G{contig}_{number}"
        place = f"{first + 1}\t{first + (EXONS - 1) * step + EXON_LENGTH}\t.\t+\t."
        yield f"{contig}\t.\tgene\t{place}\tID=gene:{gene};Name={gene}\n"
        for copy in range(TRANSCRIPTS):
            own = f"transcript:{gene}.{copy}"
            lineage = f"ID={own};Parent=gene:{gene}"
            yield f"{contig}\t.\tmRNA\t{place}\t{lineage};biotype=protein_coding\n"
            for start in range(first, first + EXONS * step, step):
                starts = bases[start : start + EXON_LENGTH : 3]
                starts[starts == ord("T")] = ord("C")
                for kind in "exon", "CDS":
                    span = f"{start + 1}\t{start + EXON_LENGTH}"
                    yield f"{contig}\t.\t{kind}\t{span}\t.\t+\t0\tParent={own}\n"


def sites(rng, bases, count):
    """Positions, REF and ALT. The indels cannot be shifted, so that bcftools matches them too."""
    pos = np.arange(count) * BASES_PER_SITE + rng.integers(1, BASES_PER_SITE - 5, count)
    added = rng.integers(1, 4, count) * (rng.random(count) < INDELS)
    added[bases[pos] == bases[pos + added]] = 0
    short, long = (gather(bases, pos, one + 1).to_strings() for one in (added * 0, added))
    other = pa.array(np.where(bases[pos] == ord("A"), "G", "A"), pa.large_string())
    is_insertion = (rng.random(count) < 0.5) & (added > 0)
    alt = pc.if_else(is_insertion, long, pc.if_else(added > 0, short, other))
    return pos + 1, pc.if_else(is_insertion, short, long), alt


def simulate(folder, variants):
    rng, count = np.random.default_rng(1), variants * SITES_PER_VARIANT // CONTIGS
    names, length = [str(number + 1) for number in range(CONTIGS)], count * BASES_PER_SITE
    declared = "".join(f"##contig=<ID={name},length={length}>\n" for name in names)
    paths = (folder / name for name in ("ref.fa", "genes.gff", "source.vcf.gz", "calls.vcf.gz"))
    fasta, genes, source, calls = files = [path.open("wb") for path in paths]
    source.write(bgzf.compress(HEADER.format(declared, "").encode()))
    lines = HEADER.format(declared, "\tFORMAT\ts").splitlines(keepends=True)
    calls.write(bgzf.compress("".join(lines[:1] + lines[4:]).encode()))
    for name in names:
        bases = np.frombuffer(b"ACGT", np.uint8)[rng.integers(0, 4, length, np.uint8)]
        planted = plant_genes(bases, name, variants // CONTIGS // VARIANTS_PER_GENE)
        genes.write("".join(planted).encode())
        fasta.writelines([f">{name}\n".encode(), bases.data, b"\n"])
        pos, ref, alt = sites(rng, bases, count)
        copies = (10 ** rng.uniform(0, 5, count)).astype(int)
        info = (
            ";AN=152000;pop_AF=",
            (copies / 152_000).round(7),
            ";DP=",
            rng.integers(1e6, size=count),
        )
        source.write(
            joined(
                name, "\t", pos, "\trs", pos, "\t", ref, "\t", alt, "\t.\tPASS\tAC=", copies, *info
            )
        )
        rows = np.flatnonzero(rng.random(count) < 1 / SITES_PER_VARIANT)
        quality, depth = rng.integers(10, 900, len(rows)), rng.integers(10, 60, len(rows))
        place = name, "\t", pos[rows], "\t.\t", ref.take(rows), "\t", alt.take(rows), "\t", quality
        genotype = rng.choice(["0/1", "0|1", "1|0", "1/1"], len(rows))
        cell = genotype, ":", depth, ":", quality, ",0,999"
        calls.write(joined(*place, "\tPASS\tDP=", depth, "\tGT:DP:PL\t", *cell))
    for file in source, calls:
        file.write(bgzf.EOF)
    for file in files:
        file.close()
    for file in source, calls:
        pysam.tabix_index(file.name, preset="vcf")


def filter_seconds(path):
    """Each row has what was timed, and its seconds by the clock and of CPU."""
    from gpfdask_widgets import ResultsView

    def timed(name, work):
        clocks = time.perf_counter, time.process_time
        starts = [clock() for clock in clocks]
        result = work()
        rows.append(
            [name, *(f"{c() - start:.2f}" for c, start in zip(clocks, starts, strict=True))]
        )
        return result

    rows = []
    view = timed("opening a bare VCF", lambda: ResultsView(path))
    for controls in FILTERS:
        view.controls = controls
        timed(", ".join(f"{name} {value}" for name, value in controls.items()), view.refresh)
    return rows


def main(folder, variants=5_000_000, cores=2):
    with ProcessPoolExecutor(1) as pool:  # or a child's peak of memory would start at ours
        pool.submit(simulate, folder, int(variants)).result()
    ours = [*GPFDASK, "annotate", "-r", "ref.fa", "--cores", cores]
    fields = ["--annotate", "source.vcf.gz:AC,AN,pop_AF"]
    measure("bcftools view -t 1:1-9999 calls.vcf.gz > few.vcf", folder=folder)
    commands = {
        "a first run on a few variants": [*ours, "few.vcf", *fields, "-o", "first.vcf"],
        "a second": [*ours, "few.vcf", *fields, "-o", "second.vcf"],
        "--annotate": [*ours, "calls.vcf.gz", *fields, "-o", "fields.vcf.gz"],
        "bcftools annotate": [
            "bcftools annotate -a source.vcf.gz -c AC,AN,pop_AF calls.vcf.gz -o theirs.vcf.gz"
        ],
        "--annotate and --genes": [
            *(*ours, "calls.vcf.gz", *fields, "--genes", "genes.gff", "-o", "both.vcf.gz")
        ],
    }
    costs = {name: measure(*command, folder=folder) for name, command in commands.items()}
    print_table(
        ["Command", "Seconds", "CPU seconds", "Peak GB"],
        *([name, f"{a:.1f}", f"{b:.1f}", f"{c / 1e9:.2f}"] for name, (a, b, c) in costs.items()),
    )
    query = r"<(bcftools query -f '%POS %AC %AN %pop_AF\n' {}.vcf.gz)"
    measure(f"cmp {query.format('fields')} {query.format('theirs')}", folder=folder)
    print("\nThe copied values are the same as those of bcftools.\n")
    print_table(["View", "Seconds", "CPU seconds"], *filter_seconds(folder / "both.vcf.gz"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), *sys.argv[1:])
