"""Extreme depth. Where far more reads start than any call needs, a sample stands for them.

Only the sample is copied into halos, and shown to processes that look at neighbouring reads. The
other reads stay with their owner, and are recalibrated and written like any other. The choice
depends on names and counts alone, so it is the same for any partitions, and mates share it. So do
all copies of a molecule, which go by their tag MI and by where they began.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.partitions.deep_stacks import Stacks, keys_of_reads, places_of, stack_of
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

# For genotypes
MOST_STARTS = 1200  # in a cell: a depth of 1,800, with reads of 150 bases
KEPT_STARTS = 300

# For allele fractions
READS_OF_AN_ALLELE = 25  # among those that a cell keeps, at the lowest fraction
WITH_UMIS, IN_MITOCHONDRIA = 0.001, 0.01  # the lowest fractions, unless a lower is asked for
SHALLOWEST_AMPLICON = 0.01  # of its neighbour's depth. Tagmented ones make no stacks
# One task must hold the reads nearby. The distance is fixed, since the records depend on it.
MOST_NEARBY, NEARBY = 2_000_000, 8_500  # reads; bases on either side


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


class Needs(NamedTuple):
    """What decides how many reads of one input are kept."""

    contigs: Contigs
    lowest: float | None = None  # the rarest allele to be found, if not only genotypes are
    has_molecules: bool = False
    samples: int = 1  # that are called together
    has_amplicons: bool = False

    def shares(self, cells: Array, starts: Array, is_stack: Array) -> Array:
        """The share that is kept of the reads that start in each of some sorted cells or stacks."""
        starts, fractions = np.maximum(starts, 1), self._fractions(cells, is_stack)
        shares = np.where(starts > MOST_STARTS, KEPT_STARTS / starts, 1)
        deep = np.flatnonzero(fractions < 1)
        places, counted = starts_of(cells[deep]), starts[deep]
        if self.has_molecules:  # its copies share the fate of the read that is no duplicate
            first = deep[places.searchsorted(places)]
            counted = np.where(cells[first] == places, starts[first], 1)
        wanted = np.minimum(READS_OF_AN_ALLELE / fractions[deep] / counted, 1)
        fitting = wanted * self._most_nearby / _nearby(places, starts[deep] * wanted)
        shares[deep] = np.minimum(wanted, np.maximum(fitting, KEPT_STARTS / counted))
        return shares

    def _fractions(self, cells: Array, is_stack: Array) -> Array:
        """The smallest part of each one's reads that matters; 1 for genotypes."""
        is_mitochondrion = np.array(list(map(MITOCHONDRION.fullmatch, self.contigs.names)), bool)
        fractions = np.where(is_mitochondrion[cells >> 32], IN_MITOCHONDRIA, 1.0)
        if self.has_amplicons:
            fractions[~is_stack] = fractions[~is_stack].clip(max=SHALLOWEST_AMPLICON)
        return fractions.clip(max=min(self.lowest or 1, WITH_UMIS if self.has_molecules else 1))

    @property
    def _most_nearby(self) -> float:
        """Unless rare alleles are asked for, a cohort's samples share the room of one."""
        if not self.lowest:
            return MOST_NEARBY / self.samples
        return MOST_NEARBY * (2 if self.has_molecules else 1)  # since most of those are copies


@dataclass(frozen=True)
class Downsampling:
    cells: Array = field(default_factory=lambda: np.empty(0, np.int64))  # in order
    shares: Array = field(default_factory=lambda: np.empty(0))  # of their reads, in the sample
    # Likewise for the keys of the deep stacks, whose reads do not go by their cells.
    stacks: Array = field(default_factory=lambda: np.empty(0, np.int64))
    stack_shares: Array = field(default_factory=lambda: np.empty(0))

    @staticmethod
    def of(cells: Array, starts: Array, stacks: Stacks, needs: Needs) -> "Downsampling":
        """From the deep stacks, and the number of other reads that start in each cell."""
        units = np.r_[cells, _cells_of_stacks(stacks.keys)]
        order, shares = np.argsort(units, kind="stable"), np.empty(len(units))
        shares[order] = needs.shares(
            units[order], np.r_[starts, stacks.sizes][order], order >= len(cells)
        )
        if (shares == 1).all():
            return Downsampling()
        shares, stack_shares = np.split(shares, [len(cells)])
        cells, shares = cells[shares < 1], shares[shares < 1]
        if needs.has_molecules:  # the counts may have missed either kind of read
            places, firsts = np.unique(starts_of(cells), return_index=True)
            cells, shares = (places[:, None] + [0, 1]).ravel(), shares[firsts].repeat(2)
        return Downsampling(cells, shares, stacks.keys, stack_shares)

    @staticmethod
    def from_json(entry: Mapping[str, Any]) -> "Downsampling":
        """An entry may lack the stacks, as those of earlier runs do."""
        empty = vars(Downsampling()).items()
        return Downsampling(*(np.array(entry.get(name, []), x.dtype) for name, x in empty))

    def to_json(self) -> dict[str, list[float]]:
        return {name: column.tolist() for name, column in vars(self).items()}

    @property
    def spans(self) -> Spans:
        """The cells in which reads are left out."""
        cells = np.r_[self.cells, _cells_of_stacks(self.stacks[self.stack_shares < 1])]
        start = starts_of(cells) & 0xFFFFFFFF
        return Spans(cells >> 32, start, start + CELL).merged()

    def sampled(self, reads: Reads, contigs: Contigs) -> Array:
        """A mask of the reads that stand for the others."""
        if not len(self.cells) + len(self.stacks):
            return np.ones(reads.size, bool)
        molecules = Molecules.of(reads.tags)
        cells = cells_of_reads(reads, molecules.is_known, contigs)
        keys = keys_of_reads(reads) if len(self.stacks) else (None, None)
        own, mates = map(self.shares_of, cells, keys)
        hashes = np.where(molecules.is_known, molecules.number, hash_rows(reads.name))
        # Other bits of the hash than the read counts and the caller use.
        return (hashes >> 8 & 0xFFFFFF) / 2**24 < np.minimum(own, mates)

    def shares_of(self, cells: Array, keys: Array | None = None) -> Array:
        """For some reads, by their cells and the keys of their stacks."""
        found = self.cells.searchsorted(cells)
        is_thinned = np.r_[self.cells, -1][found] == cells
        shares = np.where(is_thinned, np.r_[self.shares, 1][found], 1)
        if keys is not None:
            stack = stack_of(keys, self.stacks)
            shares[stack >= 0] = self.stack_shares[stack[stack >= 0]]
        return shares


def _cells_of_stacks(keys: Array) -> Array:
    places = places_of(keys)
    return places - (places & 0xFFFFFFFF) % CELL


def _nearby(places: Array, reads: Array) -> Array:
    """The reads near each cell, on either side."""
    before = offsets_of(np.ceil(reads).astype(np.int64))
    first, last = (places.searchsorted(places + reach) for reach in (-NEARBY, NEARBY))
    return before[last] - before[first]
