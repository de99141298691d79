"""A sample's sex chromosomes, from its heterozygous sites on X and the depth of X and Y."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.formats.human import Human
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.pile import Pile, depth_at
from gpfdask.haplotypes.signals import likely_snps
from gpfdask.reads.genome import GRID, Genome, Spans, coordinate
from gpfdask.reads.ragged import Array

SEXES = ("XX", "XY")
FEWEST_READS = 1000  # on X and on the autosomes, to tell the sex
ONE_X_BELOW = 0.75  # of the autosomes' depth
Y_ABOVE = 0.01  # of the reads on X
DEPTH_BINS = 256  # ten for each doubling
AUTOSOMES, X, Y = range(3)

LEAST_DEPTH = 8
HETEROZYGOUS, HOMOZYGOUS = (0.3, 0.7), 0.85  # shares of the reads
# The shares of SNPs that look heterozygous with two copies; and with one, through paralogs.
WITH_TWO, WITH_ONE = 0.5, 0.05
DECISIVE = 3.0  # log10 odds
BY_DEPTH = 1.5  # what the depth of X adds to them, or the lack of a Y. Probes may be the cause
MOST_HETEROZYGOUS = 0.005  # of a diploid's bases; strains in a mixture may differ at more


@dataclass(frozen=True)
class Zygosity:
    """The numbers of clear SNPs in some part of the genome."""

    heterozygous: int = 0
    homozygous: int = 0

    def __add__(self, other: "Zygosity") -> "Zygosity":
        return Zygosity(self.heterozygous + other.heterozygous, self.homozygous + other.homozygous)

    @staticmethod
    def of(pile: Pile, sample: int, genome: Genome, spans: Spans) -> "Zygosity":
        if not len(spans.contig):
            return Zygosity()
        places, _, reads = likely_snps(pile, sample, genome.bases, 2)
        depth = depth_at(pile.of_sample(sample), places, places + 1)
        is_clear = (depth >= LEAST_DEPTH) & (CallingIntervals.of(spans, genome).locate(places) >= 0)
        shares = reads[is_clear] / depth[is_clear]
        is_heterozygous = (HETEROZYGOUS[0] <= shares) & (shares <= HETEROZYGOUS[1])
        return Zygosity(int(is_heterozygous.sum()), int((shares >= HOMOZYGOUS).sum()))

    @property
    def odds_of_two(self) -> float:
        """Log10 odds of two copies against one."""
        per_homozygous = math.log10((1 - WITH_TWO) / (1 - WITH_ONE))
        return (
            self.heterozygous * math.log10(WITH_TWO / WITH_ONE) + self.homozygous * per_homozygous
        )

    def is_of_one_diploid(self, bases: int) -> bool:
        """Whether these SNPs, in a genome of so many bases, are an individual's and no pool's."""
        return self.odds_of_two >= DECISIVE and self.heterozygous < MOST_HETEROZYGOUS * bases


@dataclass(frozen=True)
class Depths:
    """Counts of reads by kind of chromosome and, for exomes' sake, by the depth around them."""

    reads: Array

    def __add__(self, other: "Depths") -> "Depths":
        return Depths(self.reads + other.reads)

    @staticmethod
    def of(contig: Array, pos: Array, human: Human | None) -> "Depths":
        """Count the surely mapped reads that one partition owns."""
        reads = np.zeros((3, DEPTH_BINS), np.int64)
        if human:
            assembly = human.assembly
            shared = [(human.x, *par) for par in assembly.x_par] + [
                (human.y, *par) for par in assembly.y_par
            ]
            counted = ~Spans(*np.array(shared).T).merged().contain(contig, pos) & (
                contig != human.mitochondrion
            )
            cells, counts = np.unique(coordinate(contig, pos // GRID)[counted], return_counts=True)
            kind = np.select([cells >> 32 == human.x, cells >> 32 == human.y], [X, Y], AUTOSOMES)
            np.add.at(
                reads, (kind, np.minimum(10 * np.log2(counts), DEPTH_BINS - 1).astype(int)), counts
            )
        return Depths(reads)

    def copies_of_x(self) -> int | None:
        if self.reads[[AUTOSOMES, X]].sum(axis=1).min() < FEWEST_READS:
            return None
        medians = [np.searchsorted(np.cumsum(row), row.sum() / 2) for row in self.reads]
        return 1 if 2 ** ((medians[X] - medians[AUTOSOMES]) / 10) < ONE_X_BELOW else 2

    def has_y(self) -> bool | None:
        on_x, on_y = self.reads[[X, Y]].sum(axis=1).tolist()
        return on_y > Y_ABOVE * on_x if on_x + on_y >= FEWEST_READS else None


class Karyotype(NamedTuple):
    """The sex chromosomes that the reads show. A field is None where they cannot tell."""

    copies_of_x: int | None
    has_y: bool | None
    odds_of_two: float  # log10, that there are two X and not one

    @staticmethod
    def of(depths: Depths, on_x: Zygosity, human: Human) -> "Karyotype":
        """Infer the sex chromosomes from heterozygous sites, or else from depth.

        Sites come first, since a panel's probes set its depth as much as its copies do.
        Too few copies lose variants and too many do not, so it takes less to show two than one.
        """
        copies, has_y = depths.copies_of_x(), depths.has_y()
        signs = {2: 1, 1: -1, None: 0}[copies] + (has_y is False)
        odds = on_x.odds_of_two + BY_DEPTH * signs
        is_all_homozygous = on_x.heterozygous <= WITH_ONE * on_x.homozygous
        if on_x.odds_of_two > 0:
            copies = 2
        elif has_y and is_all_homozygous and on_x.odds_of_two <= -DECISIVE:
            copies = 1
        return Karyotype(copies, has_y if human.y >= 0 else None, odds)

    def sex(self, human: Human) -> str | None:
        """XX or XY. None if the reads are too few, or X and Y disagree."""
        if not self.copies_of_x or (human.y >= 0 and self.has_y != (self.copies_of_x == 1)):
            return None
        return SEXES[self.copies_of_x == 1]

    def objection(self, sex: str) -> str | None:
        """What the reads show that surely contradicts a given sex, if anything."""
        if sex == "XY":
            return "two X" if self.copies_of_x == 2 and self.odds_of_two >= DECISIVE else None
        return "a Y" if self.has_y else None


def x_alone(human: Human | None) -> Spans:
    """X without its pseudo-autosomal regions."""
    if not human:
        return Spans(*np.empty((3, 0), np.int64))
    edges = np.array([0, *np.ravel(human.assembly.x_par), human.assembly.x_length])
    return Spans(np.full(len(edges) // 2, human.x), edges[::2], edges[1::2]).merged()
