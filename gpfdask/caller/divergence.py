"""Finds where a haplotype is too unlike the reference for its reads to be aligned.

They are clipped or unmapped, so the other haplotype's reads alone would make the place look sure.
Unlike junk, adapter or the bases of an insertion, they still resemble the reference there.
"""

import numpy as np

from gpfdask.caller.dropouts import LONGEST_FRAGMENT
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.unmapped_mates import SAMPLE_SHIFT, Sequences, UnmappedMates
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array, row

SHORTEST = 20  # bases that are compared
LEAST_ALIKE = 0.6  # of the bases. By chance, a quarter are
LEAST_CHANGED, SURE_BASE = 0.08, 25  # the share of the bases that differ, with this quality


def divergent_spans(pile: Pile, mates: UnmappedMates, sample: int, genome: Genome) -> Spans:
    """Where each such clip or unmapped mate of a sample belongs."""
    rows = np.flatnonzero(mates.keys >> SAMPLE_SHIFT == sample)
    own = Sequences(mates.reads.seq.take(rows), mates.reads.qual.take(rows))
    anchors = mates.keys[rows] - (sample << SAMPLE_SHIFT)
    of_mates = _of_mates(own, anchors, _contigs_at(anchors, genome), genome)
    start, end = np.vstack([_of_clips(pile, sample, genome), of_mates]).T
    contig = _contigs_at(start, genome)
    return Spans(contig, start - genome.starts[contig], end - genome.starts[contig])


def _contigs_at(places: Array, genome: Genome) -> Array:
    return genome.starts.searchsorted(places, "right") - 1


@kernel
def _of_clips(pile: Pile, sample: int, genome: Genome) -> Array:
    reads = pile.reads[pile.bounds[sample] : pile.bounds[sample + 1]]
    found, count = np.empty((2 * len(reads), 2), np.int64), 0  # few of its pages are ever touched
    for read in reads:
        origin = genome.starts[read.contig]
        before = read.first, min(read.start, read.last), read.low - read.first
        after = max(read.end, read.first), read.last, read.high - read.last
        for first, last, shift in (before, after):
            start, end = max(first, origin), min(last, origin + genome.lengths[read.contig])
            if end - start >= SHORTEST:
                seq = row(pile.seq, read.row)[start + shift : end + shift]
                qual = row(pile.qual, read.row)[start + shift : end + shift]
                found[count, 0], found[count, 1] = start, end
                count += _is_divergent(seq, qual, genome.bases[start:end])
    return found[:count]


@kernel
def _of_mates(mates: Sequences, anchors: Array, contigs: Array, genome: Genome) -> Array:
    """Each is laid without gaps where it fits best, within a fragment of its mapped mate."""
    found, count = np.empty((len(anchors), 2), np.int64), 0
    for mate in range(len(anchors)):
        seq, qual = row(mates.seq, mate), row(mates.qual, mate)
        origin = genome.starts[contigs[mate]]
        first = max(anchors[mate] - LONGEST_FRAGMENT, origin)
        last = min(anchors[mate] + LONGEST_FRAGMENT, origin + genome.lengths[contigs[mate]])
        if SHORTEST <= len(seq) <= min(last - first, len(qual)):
            start = first + _best_offset(seq, genome.bases[first:last])
            found[count, 0], found[count, 1] = start, start + len(seq)
            count += _is_divergent(seq, qual, genome.bases[start : start + len(seq)])
    return found[:count]


@helper
def _best_offset(seq: Array, window: Array) -> int:
    alike = np.zeros(len(window) - len(seq) + 1, np.int16)
    for at in range(len(seq)):
        base, shifted = seq[at], window[at:]
        for offset in range(len(alike)):  # in vectors
            alike[offset] += shifted[offset] == base
    return int(alike.argmax())


@helper
def _is_divergent(seq: Array, qual: Array, reference: Array) -> bool:
    alike = changed = 0
    for at in range(len(seq)):
        alike += seq[at] == reference[at]
        changed += seq[at] != reference[at] and qual[at] >= SURE_BASE
    return alike >= LEAST_ALIKE * len(seq) and changed >= LEAST_CHANGED * len(seq)
