"""The copies of X and Y in a human sample, from their depth and the heterozygous sites on X."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gpfdask.caller import sex
from gpfdask.caller.sex import AUTOSOMES, DECISIVE, Depths, Karyotype, X, Y, Zygosity
from gpfdask.formats.human import Human
from gpfdask.reads.genome import GRID, Genome

LEAST_Y = 0.4  # copies by depth. Less is rather a man's reads among a woman's
FEWEST_ON_Y = 20  # reads, as on a panel's one target there
NO_Y = 0.1  # of the reads that a man of that depth has on Y
EVEN = 0.5  # the share of X that is read at its usual depth, in a genome but not in an exome
SURELY_NEXT = 0.65  # of a further copy


class SexChromosomes(NamedTuple):
    """Copies; None where the reads cannot tell."""

    x: int | None = None
    y: int | None = None

    @staticmethod
    def of(
        depths: Depths, on_x: Zygosity, human: Human, x_cells: int, y_share: float
    ) -> "SexChromosomes":
        """`x_cells` is from `cells_of_x`, and `y_share` from `share_of_y`.

        Depth alone counts only in a genome, since a panel's probes set it as much as copies do.
        """
        shown = Karyotype.of(depths, on_x, human)
        usual, reads = _usual(depths), depths.reads.sum(axis=1)
        has_autosomes = reads[AUTOSOMES] >= sex.FEWEST_READS
        is_genome = has_autosomes and reads[X] >= EVEN * x_cells * usual[X]
        x_depth, y_depth = (2 * usual[kind] / usual[AUTOSOMES] for kind in (X, Y))
        due_on_y = y_share * reads[AUTOSOMES]
        lacks_y = due_on_y >= FEWEST_ON_Y and reads[Y] < NO_Y * due_on_y and reads[X] > 0
        x = y = None
        if is_genome and shown.copies_of_x:
            x = _copies(x_depth)
        elif on_x.odds_of_two >= DECISIVE:
            x = 2
        elif shown.copies_of_x == 1 and (shown.has_y or on_x.odds_of_two <= -DECISIVE):
            x = 1
        if _shows_y(depths):
            y = _copies(y_depth) if is_genome else 1
        elif lacks_y or (shown.has_y is False and (is_genome or x == 2)):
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
        return "XY" if self.y else "XX" if self.y == 0 and self.x != 1 else None


def share_of_y(samples: Iterable[Depths]) -> float:
    """The reads on Y over those on the autosomes, in a run's usual man; 0 if it shows none."""
    men = [own.reads.sum(axis=1) for own in samples if _shows_y(own)]
    shares = [own[Y] / own[AUTOSOMES] for own in men if own[AUTOSOMES]]
    return float(np.median(shares or [0]))


def _shows_y(depths: Depths) -> bool:
    (on_autosomes, _, on_y), usual = depths.reads.sum(axis=1), _usual(depths)
    has_y = depths.has_y()
    if has_y is None:  # a small panel has few reads on X and Y
        has_y = on_y >= FEWEST_ON_Y and on_autosomes >= sex.FEWEST_READS
    return bool(has_y and 2 * usual[Y] / usual[AUTOSOMES] >= LEAST_Y)


def _usual(depths: Depths) -> list[float]:
    """The reads in the cell of the median read, for each kind of chromosome."""
    return [2 ** (np.cumsum(row).searchsorted(row.sum() / 2) / 10) for row in depths.reads]


def cells_of_x(genome: Genome, human: Human) -> int:
    """How many cells of the grid on X have bases."""
    x = genome.bases[genome.starts[human.x] :][: genome.lengths[human.x] : GRID]
    return int(np.count_nonzero(x != ord("N")))


def _copies(by_depth: float) -> int:
    return max(int(by_depth + 1 - SURELY_NEXT), 1)
