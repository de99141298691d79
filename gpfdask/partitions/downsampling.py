"""Extreme depth. Where far more reads start than any call needs, a sample stands for them.

Only the sample is copied into halos, and shown to processes that look at neighbouring reads. The
other reads stay with their owner, and are recalibrated and written like any other. The choice
depends on names and counts alone, so it is the same for any partitions, and mates share it. So do
all copies of a molecule, which go by their tag MI and by where they began.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from gpfdask.reads import cigar, flags
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.mitochondria import MITOCHONDRION
from gpfdask.reads.molecules import Molecules
from gpfdask.reads.ragged import Array, Ragged, hash_rows, offsets_of
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import text_values
from gpfdask.reads.unclipped import five_primes

CELL = 100  # bases; even, which leaves a bit to mark duplicates
USUAL_HALO = 8_500

# For genotypes
MOST_STARTS = 1200  # in a cell: a depth of 1,800, with reads of 150 bases
KEPT_STARTS = 300

# For allele fractions
READS_OF_AN_ALLELE = 25  # among those that a cell keeps, at the lowest fraction
WITH_UMIS, IN_MITOCHONDRIA = 0.001, 0.01  # the lowest fractions, unless a lower is asked for
MOST_NEARBY = 4_000_000  # reads within a halo on either side, which one task must hold


def cells_of(contig: Array, pos: Array, flag: Array) -> Array:
    """The coordinate of each read's cell, plus 1 for a duplicate: those are thinned apart."""
    return coordinate(contig, np.maximum(pos, 0) // CELL * CELL) + (flag & flags.DUPLICATE != 0)


def starts_of(cells: Array) -> Array:
    """The coordinates at which cells begin, without the mark of duplicates."""
    return cells & ~1


def cells_of_reads(reads: Reads, is_copy: Array, contigs: Contigs) -> tuple[Array, Array]:
    """The cell of each read, and of its mate. Those of a molecule's copy are at their 5' ends."""
    contig = np.array([reads.contig, reads.mate_contig])
    pos = np.array([reads.pos, reads.mate_pos], np.int64)
    if len(rows := np.flatnonzero(is_copy & (reads.contig >= 0))):
        text = text_values(reads.tags, "MC").take(rows).to_binary()
        has_mate = np.array(pc.match_substring_regex(text, r"^(\d{1,6}[MIDNSHP=X])+$"), bool)
        mates = cigar.from_text(Ragged.from_arrow(pc.if_else(has_mate, text, b"")))
        flag = reads.flag[rows]
        pos[0, rows] = five_primes(pos[0, rows], flag & flags.REVERSE != 0, reads.cigar.take(rows))
        pos[1, rows] = five_primes(pos[1, rows], flag & flags.MATE_REVERSE != 0, mates)
        for side, lacking in (1, rows[~has_mate]), (0, rows[flag & flags.UNMAPPED != 0]):
            contig[side, lacking], pos[side, lacking] = (
                x[1 - side, lacking] for x in (contig, pos)
            )
        pos[:, rows] = np.minimum(pos[:, rows], contigs.lengths[contig[:, rows]] - 1)
    return cells_of(contig[0], pos[0], reads.flag), cells_of(contig[1], pos[1], reads.flag)


@dataclass(frozen=True)
class Downsampling:
    cells: Array = field(default_factory=lambda: np.empty(0, np.int64))  # in order
    shares: Array = field(default_factory=lambda: np.empty(0))  # of their reads, in the sample

    @staticmethod
    def of(
        cells: Array, starts: Array, contigs: Contigs, lowest: float | None, has_molecules: bool
    ) -> "Downsampling":
        """From the reads that start in each cell. `lowest` is the rarest allele to be found."""
        fractions = np.array(
            [IN_MITOCHONDRIA if MITOCHONDRION.fullmatch(x) else 1.0 for x in contigs.names]
        )
        fractions = fractions.clip(max=min(lowest or 1, WITH_UMIS if has_molecules else 1))
        shares = np.where(starts > MOST_STARTS, KEPT_STARTS / starts, 1)
        if len(deep := np.flatnonzero((fractions < 1)[cells >> 32])):
            places = starts_of(cells[deep])
            counted = starts[deep]
            if has_molecules:  # its copies share the fate of the read that is no duplicate
                first = deep[places.searchsorted(places)]
                counted = np.where(cells[first] == places, starts[first], 1)
            wanted = np.minimum(READS_OF_AN_ALLELE / fractions[places >> 32] / counted, 1)
            shares[deep] = wanted * _room(places, starts[deep] * wanted)
        cells, shares = cells[shares < 1], shares[shares < 1]
        if has_molecules:  # the counts may have missed either kind of read
            places, firsts = np.unique(starts_of(cells), return_index=True)
            return Downsampling((places[:, None] + [0, 1]).ravel(), shares[firsts].repeat(2))
        return Downsampling(cells, shares)

    @property
    def spans(self) -> Spans:
        start = starts_of(self.cells) & 0xFFFFFFFF
        return Spans(self.cells >> 32, start, start + CELL).merged()

    def sampled(self, reads: Reads, contigs: Contigs) -> Array:
        """A mask of the reads that stand for the others."""
        if not len(self.cells):
            return np.ones(reads.size, bool)
        molecules = Molecules.of(reads.tags)
        own, mates = map(self.shares_of, cells_of_reads(reads, molecules.is_known, contigs))
        hashes = np.where(molecules.is_known, molecules.number, hash_rows(reads.name))
        # Other bits of the hash than the read counts and the caller use.
        return (hashes >> 8 & 0xFFFFFF) / 2**24 < np.minimum(own, mates)

    def shares_of(self, cells: Array) -> Array:
        if not len(self.cells):
            return np.ones(len(cells))
        found = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        return np.where(self.cells[found] == cells, self.shares[found], 1)


def _room(places: Array, reads: Array) -> Array:
    """The share of each cell's reads that leaves at most `MOST_NEARBY` around it."""
    before = offsets_of(np.ceil(reads).astype(np.int64))
    first, last = (places.searchsorted(places + reach) for reach in (-USUAL_HALO, USUAL_HALO))
    return np.minimum(MOST_NEARBY / (before[last] - before[first]), 1)
