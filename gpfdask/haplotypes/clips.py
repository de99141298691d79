"""Finds where the end of a soft-clipped read belongs, and so what lies between it and the rest.

Assembly needs 21 bases on each side of a variant. Where all reads end at one base, as those of
amplicons and RAD loci do, none may have that many.
"""

from typing import Any

import numpy as np

from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.signals import clean_clips
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.ragged import Array, row

WORD = 10  # bases at the end of a read, that must match one part of the window and no other
DOUBTFUL = 8  # aligned bases beside a clip, which may belong to the variant
NOWHERE = -1


@kernel
def clipped_changes(
    pile: Pile, reads: Array, window: Array, first: int, contig: tuple[int, int]
) -> Array:
    """Rows of the start and end in the window that a read replaces, and those of its new bases.

    The new bases are in `pile.seq.values`. An end before the start makes a duplication. The window
    starts at the place `first`, and `contig` has the places of the contig's ends.
    """
    found, count = np.empty((2 * len(reads), 4), np.int64), 0
    for index in reads:
        read = pile.reads[index]
        seq, shift = row(pile.seq, read.row), pile.seq.offsets[read.row]
        before, after = clean_clips(pile, read)
        for side in range(2):
            if side == 0 and before:
                change = _before(pile, read, window, first, contig[0])
            elif side == 1 and after:
                change = _after(pile, read, window, first, contig[1])
            else:
                continue
            if min(change) > NOWHERE and max(change[0], change[1]) <= len(window):
                start, end, low, high = _trimmed(window, seq, change)
                found[count, 0], found[count, 1] = start, end
                found[count, 2], found[count, 3] = shift + low, shift + high
                count += 1
    return found[:count]


@helper
def _before(
    pile: Pile, read: Any, window: Array, first: int, origin: int
) -> tuple[int, int, int, int]:
    """The change that a clip at a read's start shows, as a row of `clipped_changes`."""
    seq, elements = row(pile.seq, read.row), row(pile.cigar, read.row)
    clipped, inside = cigar.soft_clips(elements)[0], read.start - origin
    if first == origin and read.first < origin and inside < WORD:  # the read runs off the contig
        return 0, inside, clipped - inside, clipped
    doubtful = min(DOUBTFUL, _first_block(elements))
    start = only_match(window, seq[read.low : read.low + WORD])
    return start, read.start + doubtful - first, read.low, clipped + doubtful


@helper
def _after(
    pile: Pile, read: Any, window: Array, first: int, limit: int
) -> tuple[int, int, int, int]:
    """The change that a clip at a read's end shows, as a row of `clipped_changes`."""
    seq, elements = row(pile.seq, read.row), row(pile.cigar, read.row)
    aligned, inside = len(seq) - cigar.soft_clips(elements)[1], limit - read.end
    if first + len(window) == limit and read.last > limit and inside < WORD:
        return read.end - first, len(window), aligned, aligned + inside
    doubtful = min(DOUBTFUL, _first_block(elements[::-1]))
    start = only_match(window, seq[max(read.high - WORD, 0) : read.high])
    end = NOWHERE if start == NOWHERE else start + WORD
    return read.end - doubtful - first, end, aligned - doubtful, read.high


@helper
def _first_block(elements: Array) -> int:
    """How many bases are aligned before the first gap."""
    for element in elements:
        operation, length = cigar.split(element)
        if cigar.is_aligned(operation):
            return length
        if operation in (cigar.INSERTION, cigar.DELETION):
            break
    return 0


@helper
def only_match(window: Array, word: Array) -> int:
    """Where a word starts in a window. NOWHERE if it is too short, or is not there just once."""
    found = NOWHERE
    for start in range(len(window) - len(word) + 1 if len(word) >= WORD else 0):
        at = 0
        while at < len(word) and window[start + at] == word[at]:
            at += 1
        if at == len(word):
            if found != NOWHERE:
                return NOWHERE
            found = start
    return found


@helper
def _trimmed(
    window: Array, seq: Array, change: tuple[int, int, int, int]
) -> tuple[int, int, int, int]:
    """Trim the bases that agree from a change's ends, so that all its reads give the same."""
    start, end, low, high = change
    while low < high and start < len(window) and seq[low] == window[start]:
        start, low = start + 1, low + 1
    while low < high and end > 0 and seq[high - 1] == window[end - 1]:
        end, high = end - 1, high - 1
    return start, end, low, high
