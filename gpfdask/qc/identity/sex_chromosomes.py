"""The copies of X and Y in a human sample, from their depth and the heterozygous sites on X."""

from typing import NamedTuple

import numpy as np

from gpfdask.caller import sex
from gpfdask.caller.sex import AUTOSOMES, DECISIVE, Depths, Karyotype, X, Y, Zygosity
from gpfdask.formats.human import Human
from gpfdask.reads.genome import GRID, Genome

LEAST_Y = 0.4  # copies by depth. Less is rather a man's reads among a woman's
EVEN = 0.5  # the share of X that is read at its usual depth, in a genome but not in an exome
SURELY_NEXT = 0.65  # of a further copy


class SexChromosomes(NamedTuple):
    """Copies; None where the reads cannot tell."""

    x: int | None = None
    y: int | None = None

    @staticmethod
    def of(
        depths: Depths, on_x: Zygosity, human: Human, x_cells: int, y_is_read: bool
    ) -> "SexChromosomes":
        """`x_cells` is from `cells_of_x`. `y_is_read` says that the assay reads Y, if there is one.

        Depth alone counts only in a genome, since a panel's probes set it as much as copies do.
        """
        shown = Karyotype.of(depths, on_x, human)
        usual = [2 ** (np.cumsum(row).searchsorted(row.sum() / 2) / 10) for row in depths.reads]
        has_autosomes = depths.reads[AUTOSOMES].sum() >= sex.FEWEST_READS
        is_genome = has_autosomes and depths.reads[X].sum() >= EVEN * x_cells * usual[X]
        x_depth, y_depth = (2 * usual[kind] / usual[AUTOSOMES] for kind in (X, Y))
        x = y = None
        if is_genome and shown.copies_of_x:
            x = _copies(x_depth)
        elif on_x.odds_of_two >= DECISIVE:
            x = 2
        elif shown.copies_of_x == 1 and (shown.has_y or on_x.odds_of_two <= -DECISIVE):
            x = 1
        if shown.has_y and y_depth >= LEAST_Y:
            y = _copies(y_depth) if is_genome else 1
        elif shown.has_y is False and (is_genome or y_is_read or x == 2):
            y = 0
        return SexChromosomes(x, y)

    @property
    def name(self) -> str | None:
        """Such as XY, XXY or X0."""
        if self.x is None or self.y is None:
            return None
        return ("X" * self.x + "Y" * self.y).ljust(2, "0")

    @property
    def sex(self) -> str | None:
        """Which of "XX" and "XY" a sample sheet would give."""
        return "XY" if self.y else "XX" if self.y == 0 and self.x and self.x > 1 else None


def cells_of_x(genome: Genome, human: Human) -> int:
    """How many cells of the grid on X have bases."""
    x = genome.bases[genome.starts[human.x] :][: genome.lengths[human.x] : GRID]
    return int(np.count_nonzero(x != ord("N")))


def _copies(by_depth: float) -> int:
    return max(int(by_depth + 1 - SURELY_NEXT), 1)
