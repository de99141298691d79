"""Which reads that are flagged as duplicates count as evidence.

The reads of an amplicon or a RAD locus all start at one base, in a *stack*, so they look like
duplicates though they come from many molecules. In a shotgun library, other molecules start all
around a set of true duplicates. With UMIs the molecules are known, so their copies never count.
"""

from dataclasses import dataclass

import numpy as np

from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import GRID
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.ragged import Array, hash_rows
from gpfdask.reads.schema import Reads

NEARBY = 150  # bases on either side of a stack
EVEN_SIZE = 3  # a lone stack of this many reads is as likely copies as molecules
# Sparse shotgun libraries have some lone stacks by chance, and amplicons some stray reads. Between
# these two shares of duplicates in stacks, the share that counts rises from none to all.
BY_CHANCE, BY_DESIGN = 0.25, 0.65
PARTS = 1000  # of a read, so that sums are whole numbers


@dataclass(frozen=True)
class Stacking:
    """How many of a sample's reads are flagged as duplicates, and how many of those are stacked."""

    duplicates: int
    stacked: int  # in PARTS

    @staticmethod
    def of(reads: Reads, owned: Array) -> "Stacking":
        """Count the `owned` reads. Each cell of the grid is judged alone, so it needs no halo.

        Copies of molecules are left out. Molecules that share a start stand for the duplicates.
        """
        rows = np.flatnonzero(owned & (reads.flag & (flags.UNMAPPED | flags.NOT_PRIMARY) == 0))
        starts, is_molecule = _starts(reads, rows), has_molecule(reads.tags)[rows]
        is_flagged = reads.flag[rows] & flags.DUPLICATE != 0
        molecules = np.sort(starts[is_molecule & ~is_flagged])
        alike = molecules[1:][molecules[1:] == molecules[:-1]]
        duplicates = np.sort(np.r_[starts[is_flagged & ~is_molecule], alike])
        starts = np.sort(starts[~(is_molecule & is_flagged)])
        size, around = (
            starts.searchsorted(duplicates + reach, "right")
            - starts.searchsorted(duplicates - reach)
            for reach in (0, NEARBY)
        )
        odds = (size * (size / around) ** 2 / EVEN_SIZE) ** 4
        return Stacking(len(duplicates), int(np.round(PARTS * odds / (1 + odds)).sum()))

    def __add__(self, other: "Stacking") -> "Stacking":
        return Stacking(self.duplicates + other.duplicates, self.stacked + other.stacked)

    @property
    def duplicate_share(self) -> float:
        """The share of the duplicates that are taken for molecules of their own."""
        stacked = self.stacked / PARTS / max(self.duplicates, 1)
        return float(np.interp(stacked, (BY_CHANCE, BY_DESIGN), (0, 1)))


def is_counted(reads: Reads, duplicate_share: Array | float) -> Array:
    """A mask of the reads that are no duplicates, and of a share of those that are.

    They are chosen by their names, with other bits of the hash than any downsampling uses.
    """
    is_unflagged = reads.flag & flags.DUPLICATE == 0
    if not np.any(duplicate_share):
        return is_unflagged
    draw = (hash_rows(reads.name) >> 32 & 0xFFFF) / 2**16
    return is_unflagged | ((draw < duplicate_share) & ~has_molecule(reads.tags))


def _starts(reads: Reads, rows: Array) -> Array:
    """A number for each read's 5' end. Those of other strands and cells lie far from it."""
    is_reverse = reads.flag[rows] & flags.REVERSE != 0
    pos, span = reads.pos[rows], cigar.reference_lengths(reads.cigar)[rows]
    in_cell = pos + is_reverse * (3 * GRID + np.minimum(span, GRID))
    return (reads.contig[rows].astype(np.int64) << 36) + pos // GRID * np.int64(5 * GRID) + in_cell
