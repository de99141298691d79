"""A simulated trio with genes, whose affected child has causes to find."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.haplotypes.events import Event
from gpfdask.storage.files import PathLike
from gpfdask.workflows import demo_genes, simulation
from gpfdask.workflows.demo import simulated_into
from gpfdask.workflows.demo_genes import CONTIG, FRAMESHIFT, MISSENSE, STOP
from gpfdask.workflows.simulation import Rng, Variant

NAMES = "father", "mother", "child"
PEDIGREE = "trio\tfather\t0\t0\t1\t1\ntrio\tmother\t0\t0\t2\t1\ntrio\tchild\tfather\tmother\t2\t2\n"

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
        contigs = demo_genes.genome_with_genes(rng)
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
            files.genes.write_text(demo_genes.genes_as_gff())
            files.population.write_text(demo_genes.population_as_vcf(contigs, frequencies))
        return DemoTrio(*(folder / name for name in names))


def _people(
    rng: Rng, contigs: dict[str, bytes]
) -> tuple[dict[str, list[Variant]], dict[Event, float]]:
    """Each one's variants, and their frequencies. A parent passes on the first copy."""
    frequencies, passed = {}, {}
    for site in simulation.random_variants(rng, contigs, spacing=300):
        if not demo_genes.is_near_an_exon(site.event):
            frequencies[site.event] = round(rng.uniform(0.05, 0.8), 2)
            passed[site.event] = (rng.random((2, 2)) < frequencies[site.event]).astype(int).tolist()
    new = set()
    for gene, exon, change, parent, frequency in PLANTED:
        event = demo_genes.in_gene(gene, exon, change)
        frequencies[event], passed[event] = frequency, [[int(parent == x), 0] for x in NAMES[:2]]
        new |= set() if parent else {event}
    people: dict[str, list[Variant]] = {name: [] for name in NAMES}
    for event, (his, hers) in sorted(passed.items()):
        for name, (one, other) in zip(
            NAMES, (his, hers, (his[0] | (event in new), hers[0])), strict=True
        ):
            people[name].append(Variant(CONTIG, event, (one, other)))
    return people, frequencies
