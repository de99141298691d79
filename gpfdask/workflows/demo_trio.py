"""A simulated trio with genes, whose affected child has causes to find."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.haplotypes.events import Event
from gpfdask.storage.files import PathLike
from gpfdask.workflows import simulation
from gpfdask.workflows.demo import simulated_into
from gpfdask.workflows.simulation import Rng, Variant

CONTIG, LENGTH = "chr1", 50_000
GENES = {f"GENE{number}": 9000 * number - 6000 for number in range(1, 6)}  # their starts
EXONS, EXON, INTRON = 3, 300, 1200
NAMES = "father", "mother", "child"
PEDIGREE = "trio\tfather\t0\t0\t1\t1\ntrio\tmother\t0\t0\t2\t1\ntrio\tchild\tfather\tmother\t2\t2\n"

# A variant changes the C of the CAG in the middle of an exon.
STOP, MISSENSE, FRAMESHIFT = b"T", b"G", b""
COMMON, ABSENT = 0.3, 0.0
PLANTED = (  # gene, exon, change, the parent that has it, and its frequency
    ("GENE1", 0, MISSENSE, "father", COMMON),
    ("GENE1", 2, MISSENSE, "mother", COMMON),
    ("GENE2", 1, STOP, None, ABSENT),
    ("GENE4", 0, STOP, "father", 0.0002),
    ("GENE4", 2, FRAMESHIFT, "mother", ABSENT),
    ("GENE5", 0, MISSENSE, "father", 0.0001),
    ("GENE5", 1, MISSENSE, "father", ABSENT),
)


@dataclass(frozen=True)
class DemoTrio:
    """The files of a simulated trio, from `DemoTrio.simulate(folder)`.

    The child is affected. She has a de novo stop in GENE2, and a rare variant from each parent in
    GENE4. Her pair in GENE1 is common, and both of her variants in GENE5 are the father's.
    """

    reference: Path
    samplesheet: Path
    pedigree: Path
    genes: Path
    population: Path  # a VCF with AF

    @staticmethod
    def simulate(folder: PathLike, seed: int = 1) -> "DemoTrio":
        """Write 50 kb with five genes, at a depth of 30."""
        folder, rng = Path(folder).expanduser(), np.random.default_rng(seed)
        names = "trio.fa", "trio.csv", "trio.ped", "genes.gff3", "population.vcf"
        contigs = {
            CONTIG: _with_genes(rng, simulation.random_genome(rng, {CONTIG: LENGTH})[CONTIG])
        }
        people, frequencies = _people(rng, contigs)
        with simulated_into(folder) as hidden:
            files = DemoTrio(*(hidden / name for name in names))
            simulation.write_fasta(files.reference, contigs)
            rows = ["sample,fastq_1,fastq_2\n"]
            for name, variants in people.items():
                paths = [hidden / f"{name}_{side}.fq.gz" for side in (1, 2)]
                simulation.write_reads(rng, paths, contigs, variants)
                rows.append(f"{name},{paths[0].name},{paths[1].name}\n")
            files.samplesheet.write_text("".join(rows))
            files.pedigree.write_text(PEDIGREE)
            files.genes.write_text(_gff())
            files.population.write_text(_population(contigs, frequencies))
        return DemoTrio(*(folder / name for name in names))


def _exons(gene: str) -> list[int]:
    return [GENES[gene] + number * (EXON + INTRON) for number in range(EXONS)]


def _with_genes(rng: Rng, bases: bytes) -> bytes:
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
    return bytes(made)


def _people(
    rng: Rng, contigs: dict[str, bytes]
) -> tuple[dict[str, list[Variant]], dict[Event, float]]:
    """Each one's variants, and their frequencies. A parent passes on the first copy."""
    exons = np.concatenate([_exons(gene) for gene in GENES])
    frequencies, passed = {}, {}
    for site in simulation.random_variants(rng, contigs, spacing=300):
        if abs(exons + EXON // 2 - site.event.start).min() > EXON:
            frequencies[site.event] = round(rng.uniform(0.05, 0.8), 2)
            passed[site.event] = (rng.random((2, 2)) < frequencies[site.event]).astype(int).tolist()
    new = set()
    for gene, exon, change, parent, frequency in PLANTED:
        event = Event(start := _exons(gene)[exon] + EXON // 2, start + 1, change)
        frequencies[event], passed[event] = frequency, [[int(parent == x), 0] for x in NAMES[:2]]
        new |= set() if parent else {event}
    people: dict[str, list[Variant]] = {name: [] for name in NAMES}
    for event, (his, hers) in sorted(passed.items()):
        for name, (one, other) in zip(
            NAMES, (his, hers, (his[0] | (event in new), hers[0])), strict=True
        ):
            people[name].append(Variant(CONTIG, event, (one, other)))
    return people, frequencies


def _gff() -> str:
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


def _population(contigs: dict[str, bytes], frequencies: dict[Event, float]) -> str:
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
