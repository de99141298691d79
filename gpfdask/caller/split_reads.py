"""Finds the clipped reads that go on nearby, as those across a long deletion or duplication do.

One is too few for a call, but hardly an accident. Its clip lies at only one end of the change.
"""

import numpy as np

from gpfdask.haplotypes.clips import NOWHERE, only_match
from gpfdask.haplotypes.events import LONGEST_INDEL, WORD
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.signals import clean_clips, has_clip
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array, row


@kernel
def junctions(pile: Pile, sample: int, genome: Genome) -> Array:
    """Rows of a contig, the place where a read is clipped, and the place where the clip belongs."""
    reads = pile.reads[pile.bounds[sample] : pile.bounds[sample + 1]]
    found, count = np.empty((2 * len(reads), 3), np.int64), 0  # few of its pages are ever touched
    for read in reads:
        if not has_clip(read):
            continue
        before, after = clean_clips(pile, read)
        if before and read.start - read.first >= WORD:
            offset = read.low + read.start - read.first
            word = row(pile.seq, read.row)[offset - WORD : offset]
            far = _only_place(word, read.start - WORD, genome, read.contig)
            found[count, 0], found[count, 1], found[count, 2] = read.contig, read.start, far + WORD
            count += far != NOWHERE
        if after and read.last - read.end >= WORD:
            offset = read.high - (read.last - read.end)
            word = row(pile.seq, read.row)[offset : offset + WORD]
            far = _only_place(word, read.end, genome, read.contig)
            found[count, 0], found[count, 1], found[count, 2] = read.contig, read.end, far
            count += far != NOWHERE
    return found[:count]


@helper
def _only_place(word: Array, near: int, genome: Genome, contig: int) -> int:
    """Where a word starts, if the contig has it just once within the longest indel of a place."""
    origin = genome.starts[contig]
    first = max(near - LONGEST_INDEL, origin)
    last = min(near + LONGEST_INDEL + WORD, origin + genome.lengths[contig])
    start = only_match(genome.bases[first:last], word)
    return NOWHERE if start == NOWHERE else first + start
