"""A simulated tumour and its normal, with mutations to find."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from gpfdask.storage.files import PathLike
from gpfdask.workflows import demo_genes, simulation
from gpfdask.workflows.demo import simulated_into
from gpfdask.workflows.demo_genes import CONTIG, FRAMESHIFT, MISSENSE, STOP
from gpfdask.workflows.simulation import Contigs, Rng, Variant

NORMAL_DEPTH = 30
HEALTHY, CLONE, SUBCLONE = 20, 55, 25  # the depth of each kind of cell in the tumour
INHERITED, CLONAL, SUBCLONAL = range(3)
PLANTED = (  # gene, exon, change, and the cells that have it
    ("GENE1", 0, MISSENSE, INHERITED),
    ("GENE2", 1, STOP, CLONAL),
    ("GENE4", 2, FRAMESHIFT, SUBCLONAL),
)


@dataclass(frozen=True)
class DemoPair:
    """The files of a simulated tumour and its normal, from `DemoPair.simulate(folder)`.

    The tumour's clone has a stop in GENE2, at a fraction of 0.4. A subclone adds a frameshift in
    GENE4, at 0.125. Each has other mutations outside the exons. The change in GENE1 is inherited.
    """

    reference: Path
    samplesheet: Path
    genes: Path

    @staticmethod
    def simulate(folder: PathLike, seed: int = 1) -> "DemoPair":
        """Write 50 kb with five genes, at a depth of 100 in the tumour and 30 in the normal."""
        folder, rng = Path(folder).expanduser(), np.random.default_rng(seed)
        names = "pair.fa", "pair.csv", "genes.gff3"
        contigs = demo_genes.genome_with_genes(rng)
        healthy, clone, subclone = _cells(rng, contigs)
        samples = {
            "blood": [(NORMAL_DEPTH, healthy)],
            "tumour": [(HEALTHY, healthy), (CLONE, clone), (SUBCLONE, subclone)],
        }
        with simulated_into(folder) as hidden:
            files = DemoPair(*(hidden / name for name in names))
            simulation.write_fasta(files.reference, contigs)
            rows = ["patient,status,sample,fastq_1,fastq_2\n"]
            for status, (name, cells) in enumerate(samples.items()):
                paths = [hidden / f"{name}_{side}.fq.gz" for side in (1, 2)]
                simulation.write_mixture(rng, paths, contigs, cells)
                rows.append(f"p1,{status},{name},{paths[0].name},{paths[1].name}\n")
            files.samplesheet.write_text("".join(rows))
            files.genes.write_text(demo_genes.genes_as_gff())
        return DemoPair(*(folder / name for name in names))


def _cells(rng: Rng, contigs: Contigs) -> list[list[Variant]]:
    """The variants of healthy cells, of the clone and of the subclone. Each has those before."""
    origins = {
        Variant(CONTIG, demo_genes.in_gene(gene, exon, change), (0, 1)): origin
        for gene, exon, change, origin in PLANTED
    }
    for site in simulation.random_variants(rng, contigs, spacing=150):
        if not demo_genes.is_near_an_exon(site.event):
            origins[site] = INHERITED if site.genotype == (1, 1) else int(rng.integers(3))
    return [
        sorted(variant for variant, origin in origins.items() if origin <= latest)
        for latest in (INHERITED, CLONAL, SUBCLONAL)
    ]
