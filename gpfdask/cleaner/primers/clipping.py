"""Hard-clips alignments, so that no later step can take the clipped bases for evidence."""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.ragged import Array, Ragged, gather, row
from gpfdask.reads.schema import Reads
from gpfdask.reads.unclipped import five_primes


def clipped(reads: Reads, start: Array, end: Array) -> Reads:
    """The reads, with only what is aligned from each one's `start` to its `end`.

    A soft clip goes only with some of the alignment beside it. A read of which nothing would be
    left is flagged as failed. The length of a hard clip tells where the read began, by which the
    copies of a molecule are known. A mate has the same `start`, and `mate_pos` follows it there:
    the caller compares the two to tell a clipped indel from adapter.
    """
    origin = np.zeros(reads.size, np.int64)
    first, last = (five_primes(origin, np.full(reads.size, x), reads.cigar) for x in (False, True))
    cuts = start - reads.pos, end - reads.pos
    cigars, (shift, low, high) = _clip(reads.cigar, *cuts, first, last + 1)
    is_gone = high < 0
    lengths = np.maximum(reads.seq.lengths - low - high * ~is_gone, 0)
    starts = reads.seq.offsets[:-1] + low
    is_facing = np.where(reads.flag & flags.REVERSE, reads.tlen < 0, reads.tlen > 0)
    mate_pos = np.where(is_facing, np.maximum(reads.mate_pos, start), reads.mate_pos)
    return reads._replace(
        flag=reads.flag | (is_gone * flags.QC_FAIL).astype(np.uint16),
        pos=(reads.pos + shift).astype(np.int32),
        mate_pos=mate_pos.astype(np.int32),
        tlen=np.where(reads.tlen > 0, reads.tlen - shift, reads.tlen).astype(np.int32),
        cigar=cigars,
        seq=gather(reads.seq.values, starts, lengths),
        qual=gather(reads.qual.values, starts, lengths),
    )


@kernel
def _clip(
    cigars: Ragged, start: Array, end: Array, first: Array, last: Array
) -> tuple[Ragged, Array]:
    """The new CIGARs, and rows of how far each read moves and the bases it loses on either side.

    The third row has -1 if nothing is left. `first` and `last` bound a read with its clips. All
    positions count from the start of its alignment.
    """
    values = np.empty(len(cigars.values) + 2 * len(start), np.uint32)
    offsets, lost = np.zeros(len(start) + 1, np.int64), np.zeros((3, len(start)), np.int64)
    for index in range(len(start)):
        old, new = row(cigars, index), values[offsets[index] :]
        span = cigar.reference_length(old)
        left = _cut_at(old, start[index])
        right = _cut_at(old[::-1], span - end[index])
        if left[0] + right[0] >= span:
            lost[2, index] = -1 if left[0] or right[0] else 0
            left = right = (0, 0)
        else:
            lost[0, index], lost[1, index], lost[2, index] = left[0], left[1], right[1]
        clips = left[0] - first[index], last[index] - span + right[0]
        offsets[index + 1] = offsets[index] + _write(new, old, left, right, clips)
    return Ragged(values[: offsets[-1]], offsets), lost


@helper
def _cut_at(elements: Array, place: int) -> tuple[int, int]:
    """The bases of the reference and of the read before the first aligned one from `place` on."""
    at = offset = 0
    for element in elements if place > 0 else elements[:0]:
        operation, length = cigar.split(element)
        if cigar.is_aligned(operation) and at + length > place:
            step = max(place - at, 0)
            return at + step, offset + step
        at += length * cigar.uses_reference(operation)
        offset += length * cigar.uses_read(operation)
    return at, offset


@helper
def _write(
    new: Array, old: Array, left: tuple[int, int], right: tuple[int, int], clips: tuple[int, int]
) -> int:
    """Write a CIGAR without what `_cut_at` has found on either side. Count its elements."""
    total = cigar.read_length(old)
    low, high = (left[1] if left[0] else -1), (total - right[1] if right[0] else total + 1)
    count = offset = 0
    if left[0]:
        new[0], count = clips[0] << 4 | cigar.HARD_CLIP, 1
    for element in old:
        operation, length = cigar.split(element)
        if cigar.uses_read(operation):
            kept, offset = min(offset + length, high) - max(offset, low), offset + length
        else:
            kept = length * (low < offset < high)
        if kept > 0:
            new[count], count = kept << 4 | operation, count + 1
    if right[0]:
        new[count], count = clips[1] << 4 | cigar.HARD_CLIP, count + 1
    return count
