"""Tells from a sample's reads whether they start with primers, and with a scheme's.

Only forward reads are looked at. They are sorted by their starts, so that costs next to nothing.
"""

from dataclasses import dataclass

import numpy as np

from gpfdask.cleaner.primers.ends import aligned_rows
from gpfdask.cleaner.primers.sites import Primers
from gpfdask.reads import flags
from gpfdask.reads.genome import BASE_CODES, Genome, coordinate
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.stacks import PARTS, Stacking

LEAST_STACKED = 0.1  # of the reads. Fewer may be the artefacts of a shotgun library
# The loci of a RAD library start with what is left of one or two restriction sites.
MOTIF, LEAST_STACK, LEAST_LOCI, LEAST_MOTIF_SHARE = 3, 3, 20, 0.6
LEAST_FIT = 0.5  # reads that start at its scheme's primers, for each that starts in a stack


@dataclass(frozen=True)
class Library:
    marked: Stacking
    unmarked: Stacking  # as if all were duplicates, since those of amplicons are seldom marked
    motifs: Array  # how many stacks start with each few bases
    at_primers: int  # reads that start at either edge of a scheme's primer
    read_length: int  # the longest

    @staticmethod
    def of(reads: Reads, owned: Array, genome: Genome, lefts: Primers | None) -> "Library":
        """Count the `owned` reads of a partition. `lefts` are a scheme's left primers."""
        is_counted, rows = owned & (reads.flag & flags.REVERSE == 0), aligned_rows(reads)
        rows = rows[is_counted[rows]]
        starts = coordinate(reads.contig[rows], reads.pos[rows])
        all_flagged = np.where(has_molecule(reads.tags), reads.flag, reads.flag | flags.DUPLICATE)
        return Library(
            Stacking.of(reads, is_counted),
            Stacking.of(reads._replace(flag=all_flagged), is_counted),
            _motifs(starts, genome),
            int(lefts.have_edge_at(starts).sum()) if lefts else 0,
            int(reads.seq.lengths[owned].max(initial=0)),
        )

    def __add__(self, other: "Library") -> "Library":
        return Library(
            self.marked + other.marked,
            self.unmarked + other.unmarked,
            self.motifs + other.motifs,
            self.at_primers + other.at_primers,
            max(self.read_length, other.read_length),
        )

    @property
    def needs_guessing(self) -> bool:
        """Whether the reads start in stacks that neither a scheme nor an enzyme accounts for."""
        reads, stacked = self.unmarked.duplicates, self.unmarked.stacked / PARTS
        share = max(self.marked.duplicate_share, self.unmarked.duplicate_share)
        loci = self.motifs.sum()
        is_cut = loci >= LEAST_LOCI and np.sort(self.motifs)[-2:].sum() > LEAST_MOTIF_SHARE * loci
        is_listed = self.at_primers >= LEAST_FIT * stacked
        return share > 0.5 and stacked > LEAST_STACKED * reads and not (is_cut or is_listed)


def _motifs(starts: Array, genome: Genome) -> Array:
    places, sizes = np.unique(starts, return_counts=True)
    stacks = places[sizes >= LEAST_STACK]
    firsts = genome.starts[stacks >> 32] + (stacks & 0xFFFFFFFF)
    codes = BASE_CODES[genome.bases.take(firsts[:, None] + np.arange(MOTIF), mode="clip")]
    return np.bincount((codes & 3) @ 4 ** np.arange(MOTIF), minlength=4**MOTIF)
