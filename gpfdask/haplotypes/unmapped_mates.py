"""Unmapped reads beside their mapped mates. Only they show the middle of a long insertion."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads import flags
from gpfdask.reads.genome import COMPLEMENT, Genome
from gpfdask.reads.ragged import Array, Ragged, hash_rows
from gpfdask.reads.schema import Reads, order_by

MOST_READS = 200
SAMPLE_SHIFT = 44


class Sequences(NamedTuple):
    """Reads as they lie on the reference's strand."""

    seq: Ragged
    qual: Ragged


NO_READS = Sequences(Ragged.of([]), Ragged.of([]))


class UnmappedMates(NamedTuple):
    keys: Array  # in order: the sample, and the place of the mapped mate
    template: Array  # the hash of its name
    reads: Sequences

    @staticmethod
    def of(reads: Reads, sample_of: Array, genome: Genome) -> "UnmappedMates":
        """Collect the unmapped mates among some reads, in an order that only their content sets."""
        tested = flags.PAIRED | flags.UNMAPPED | flags.MATE_UNMAPPED | flags.QC_FAIL
        is_used = (reads.flag & tested == flags.PAIRED | flags.UNMAPPED) & (reads.contig >= 0)
        rows = np.flatnonzero(is_used)
        keys = sample_of[rows] << SAMPLE_SHIFT | genome.starts[reads.contig[rows]] + reads.pos[rows]
        templates = hash_rows(reads.name.take(rows))
        order = order_by(keys, templates, reads.flag[rows])
        rows = rows[order]
        # Mates face each other, whichever way the aligner has stored the unmapped one.
        flag = reads.flag[rows]
        is_turned = (flag & flags.REVERSE == 0) == (flag & flags.MATE_REVERSE == 0)
        sequences = _turned(reads.seq.take(rows), reads.qual.take(rows), is_turned)
        return UnmappedMates(keys[order], templates[order], sequences)

    def between(self, sample: int, start: int, end: int) -> Sequences:
        """The reads whose mates start between two places. Of too many, those that hash lowest."""
        first, last = self.keys.searchsorted([(sample << SAMPLE_SHIFT) + at for at in (start, end)])
        rows = first + np.argsort(self.template[first:last], kind="stable")[:MOST_READS]
        return Sequences(self.reads.seq.take(rows), self.reads.qual.take(rows))


def _turned(seq: Ragged, qual: Ragged, is_turned: Array) -> Sequences:
    """The reads, with some turned into their reverse complements."""
    at, turns = np.arange(len(seq.values)), np.repeat(is_turned, seq.lengths)
    mirrored = np.repeat(seq.offsets[:-1] + seq.offsets[1:] - 1, seq.lengths) - at
    source = np.where(turns, mirrored, at)
    letters = np.where(turns, COMPLEMENT[seq.values[source]], seq.values)
    return Sequences(Ragged(letters, seq.offsets), Ragged(qual.values[source], seq.offsets))
