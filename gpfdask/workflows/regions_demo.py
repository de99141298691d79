"""Simulated datasets of the forms that the PyGMQL paper analyses: genes, peaks and variants.

Each has something planted for a query to find.
"""

import numpy as np
import pandas as pd

from gpfdask.regions import GDataframe, from_pandas

__all__ = ["factor_peaks", "genes", "histone_peaks", "trait_variants"]

CELLS = "GM12878", "K562", "HepG2", "HeLa-S3", "A549", "MCF-7"
TRAITS = (
    "Lupus",
    "Red cell count",
    "Cholesterol",
    "Cervical cancer",
    "Lung function",
    "Breast cancer",
)
CHROMOSOMES, GENE_SPACING = 22, 140_000
ENHANCERS_OF_A_CELL = 500
IN_PROMOTERS = 0.51  # of the peaks of transcription factors
PARTNERS_GAP = 20


def genes(count: int = 2000) -> GDataframe:
    """Simulate one sample of genes, on both strands."""
    random, numbers = np.random.default_rng(1), np.arange(count)
    start = (1 + numbers // CHROMOSOMES) * GENE_SPACING + random.integers(40_000, size=count)
    regions = _regions(numbers % CHROMOSOMES, start, random.integers(2000, 50_000, count)).assign(
        strand=random.choice(["+", "-"], count),
        gene_symbol=[f"GENE{number}" for number in numbers],
        gene_type="protein_coding",
    )
    metadata = pd.DataFrame({"annotation_type": "gene", "release_version": "19"}, ["sample"])
    return from_pandas(regions, metadata)


def histone_peaks(annotation: GDataframe) -> GDataframe:
    """Simulate broad peaks for each cell line: of H3K9ac at promoters, and of H3K27ac at enhancers.

    A cell has the promoters and enhancers that all have, and some of its own.
    """
    random, samples = np.random.default_rng(2), {}
    chromosome, start = _starts_of(annotation)
    owners = random.integers(-3, len(CELLS), len(start))  # below 0, a gene is on in every cell
    for number, cell in enumerate(CELLS):
        is_on = (owners < 0) | (owners == number)
        samples["H3K9ac-human", cell] = _broad_peaks(chromosome[is_on], start[is_on], random)
        names, centres = np.hstack([_enhancers(annotation, one) for one in (number, len(CELLS))])
        samples["H3K27ac-human", cell] = _broad_peaks(names, centres, random)
    metadata = pd.DataFrame(list(samples), columns=["experiment_target", "biosample_term_name"])
    return _dataset(list(samples.values()), metadata)


def trait_variants(annotation: GDataframe, count: int = 300) -> GDataframe:
    """Simulate `count` variants for each trait. A third lie on enhancers of its own cell line."""
    random, parts = np.random.default_rng(3), []
    every = np.hstack([_enhancers(annotation, number) for number in range(len(CELLS) + 1)])
    for number, trait in enumerate(TRAITS):
        own = random.choice(_enhancers(annotation, number), count // 3, axis=1)
        chromosome, place = np.hstack([own, random.choice(every, count - count // 3, axis=1)])
        place += random.integers(-1000, 1000, count)
        parts.append(_regions(chromosome, place, 0).assign(trait=trait))
    return from_pandas(pd.concat(parts))


def factor_peaks(
    annotation: GDataframe, factors: int = 12, samples: int = 16, peaks: int = 40_000
) -> GDataframe:
    """Simulate narrow peaks of transcription factors, most of them at a few popular promoters.

    TF0 and TF1 are partners: where both bind a promoter, their summits lie side by side.
    """
    random, parts = np.random.default_rng(4), []
    chromosomes, starts = _starts_of(annotation)
    popularity = random.gamma(0.8, size=len(starts))
    docks = starts + random.integers(-200, 200, len(starts))
    for sample, count in enumerate(random.multinomial(peaks, random.dirichlet([8] * samples))):
        gene = random.choice(len(starts), count, p=popularity / popularity.sum())
        if sample % factors < 2:
            summit = (
                docks[gene] + PARTNERS_GAP * (sample % factors) + random.integers(5, size=count)
            )
        else:
            summit = starts[gene] + random.integers(-450, 450, count)
        is_far = random.random(count) > IN_PROMOTERS
        summit = np.where(is_far, summit + random.integers(-100_000, 100_000, count), summit)
        offset = random.integers(50, 200, count)
        regions = _regions(chromosomes[gene], summit - offset, 250)
        parts.append(regions.assign(signal=random.gamma(2, 20, count).round(2), peak=offset))
    metadata = pd.DataFrame(
        {
            "experiment_target": [f"TF{sample % factors}" for sample in range(samples)],
            "biosample_term_name": CELLS[0],
            "assay": "ChIP-seq",
            "output_type": "optimal idr thresholded peaks",
        }
    )
    return _dataset(parts, metadata)


def _regions(chromosome: np.ndarray, start: np.ndarray, length: np.ndarray | int) -> pd.DataFrame:
    names = np.array([f"chr{number + 1}" for number in range(CHROMOSOMES)], object)
    return pd.DataFrame({"chr": names[chromosome], "start": start, "stop": start + length})


def _starts_of(annotation: GDataframe) -> tuple[np.ndarray, np.ndarray]:
    own = annotation.regs
    return np.arange(len(own)) % CHROMOSOMES, np.where(own.strand == "+", own.start, own.stop)


def _enhancers(annotation: GDataframe, cell: int) -> np.ndarray:
    """Rows of chromosomes and positions. Those of the number after the last cell are of all."""
    random = np.random.default_rng([5, cell])
    highest = CHROMOSOMES, annotation.regs.stop.max()
    return random.integers((0, GENE_SPACING), highest, (ENHANCERS_OF_A_CELL, 2)).T


def _broad_peaks(
    chromosome: np.ndarray, centre: np.ndarray, random: np.random.Generator
) -> pd.DataFrame:
    reach = random.integers(400, 1500, len(centre))
    signal = random.gamma(6, 2, len(centre)).round(2)
    return _regions(chromosome, centre - reach, 2 * reach).assign(signal=signal)


def _dataset(samples: list[pd.DataFrame], metadata: pd.DataFrame) -> GDataframe:
    regions = pd.concat(samples, keys=range(len(samples)), names=["sample"]).reset_index(level=0)
    return from_pandas(regions, metadata, sample_name="sample")
