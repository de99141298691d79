"""A small simulated genome with five genes, on which the demo's family and tumour are made."""

import itertools

import numpy as np

from gpfdask.haplotypes.events import Event
from gpfdask.workflows import simulation
from gpfdask.workflows.simulation import Rng, Variant

CONTIG, LENGTH = "chr1", 50_000
GENES = {f"GENE{number}": 9000 * number - 6000 for number in range(1, 6)}  # their starts
EXONS, EXON, INTRON = 3, 300, 1200
STOP, MISSENSE, FRAMESHIFT = b"T", b"G", b""


def _exons(gene: str) -> list[int]:
    return [GENES[gene] + number * (EXON + INTRON) for number in range(EXONS)]


def in_gene(gene: str, exon: int, change: bytes) -> Event:
    """Change the C of the CAG in the middle of an exon."""
    return Event(start := _exons(gene)[exon] + EXON // 2, start + 1, change)


def is_near_an_exon(event: Event) -> bool:
    exons = np.concatenate([_exons(gene) for gene in GENES])
    return bool(abs(exons + EXON // 2 - event.start).min() <= EXON)


def genome_with_genes(rng: Rng) -> dict[str, bytes]:
    bases = simulation.random_genome(rng, {CONTIG: LENGTH})[CONTIG]
    codons = map(bytes, itertools.product(b"ACGT", repeat=3))
    sense, made = [x for x in codons if x not in (b"TAA", b"TAG", b"TGA")], bytearray(bases)
    for starts in map(_exons, GENES):
        for start in starts:
            made[start - 2 : start + EXON + 2] = b"".join(
                [b"AG", *rng.choice(sense, EXON // 3), b"GT"]
            )
            made[start + EXON // 2 : start + EXON // 2 + 3] = b"CAG"
        made[starts[0] : starts[0] + 3] = b"ATG"
        made[starts[-1] + EXON - 3 : starts[-1] + EXON] = b"TAA"
    return {CONTIG: bytes(made)}


def genes_as_gff() -> str:
    lines = ["##gff-version 3"]
    for gene in GENES:
        starts, kind = _exons(gene), "biotype=protein_coding"
        whole = starts[0] + 1, starts[-1] + EXON
        rows = [
            ("gene", *whole, ".", f"ID=gene:{gene};Name={gene};{kind}"),
            ("mRNA", *whole, ".", f"ID=transcript:{gene}.1;Parent=gene:{gene};{kind}"),
        ]
        for start, (part, frame) in itertools.product(starts, [("exon", "."), ("CDS", "0")]):
            rows.append((part, start + 1, start + EXON, frame, f"Parent=transcript:{gene}.1"))
        lines += ["{}\tdemo\t{}\t{}\t{}\t.\t+\t{}\t{}".format(CONTIG, *row) for row in rows]
    return "\n".join([*lines, ""])


def population_as_vcf(contigs: dict[str, bytes], frequencies: dict[Event, float]) -> str:
    lines = [
        "##fileformat=VCFv4.2",
        '##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency">',
        f"##contig=<ID={CONTIG},length={LENGTH}>",
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    for event, frequency in sorted(frequencies.items(), key=lambda item: item[0].anchor):
        record = Variant(CONTIG, event, (0, 1)).record(contigs)
        lines += ["{}\t{}\t.\t{}\t{}\t.\t.\tAF={}".format(*record, frequency)] * bool(frequency)
    return "\n".join([*lines, ""])
