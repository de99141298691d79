"""All that duplicate marking needs to know about a read: where it began, and how good it is."""

import numpy as np
import pyarrow as pa

from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import HARD_CLIP, SOFT_CLIP, reference_length, split
from gpfdask.reads.flags import MATE_UNMAPPED, NOT_PRIMARY, PAIRED, QC_FAIL, REVERSE, UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import NO_QUALITY, Reads

MIN_QUALITY = 15  # of the bases that add to a read's score
MAX_SCORE = 16383

ENDS = pa.schema(
    {
        "library": pa.int32(),
        "read_group": pa.int32(),
        "end": pa.int64(),  # contig, unclipped 5' position and strand, sorting in that order
        "flag": pa.uint16(),
        "score": pa.int16(),
        "name": pa.large_string(),
        "order": pa.int64(),
        "chunk": pa.int32(),
        "row": pa.int32(),
    }
)


def read_ends(reads: Reads, chunk: int, groups: Groups) -> pa.Table:
    """One row of `ENDS` for each mapped primary record. The bases are not looked at."""
    is_reverse = reads.flag & REVERSE != 0
    five_prime = _five_primes(reads.pos, is_reverse, reads.cigar)
    columns = {
        "library": groups.library[reads.read_group],
        "read_group": reads.read_group,
        "end": (reads.contig.astype(np.int64) << 34) + (five_prime << 1) + is_reverse,
        "flag": reads.flag,
        "score": _scores(reads.qual) - np.int16(MAX_SCORE + 1) * (reads.flag & QC_FAIL != 0),
        "name": reads.name.to_strings(),
        "order": reads.order,
        "chunk": np.full(reads.size, chunk, np.int32),
        "row": np.arange(reads.size, dtype=np.int32),
    }
    return pa.table(columns, ENDS).filter(takes_part(reads.flag))


def takes_part(flag: Array) -> Array:
    return flag & (UNMAPPED | NOT_PRIMARY) == 0


def has_mapped_mate(flag: Array) -> Array:
    return flag & (PAIRED | MATE_UNMAPPED) == PAIRED


def place_of(end: Array) -> Array:
    """An end without its strand."""
    return end >> 1


@kernel
def _five_primes(pos: Array, is_reverse: Array, cigars: Ragged) -> Array:
    places = np.empty(len(pos), np.int64)
    for index in range(len(pos)):
        cigar = row(cigars, index)
        if is_reverse[index]:
            places[index] = pos[index] + reference_length(cigar) - 1 + _clipped(cigar, True)
        else:
            places[index] = pos[index] - _clipped(cigar, False)
    return places


@helper
def _clipped(cigar: Array, on_the_right: bool) -> int:
    total = 0
    for index in range(len(cigar)):
        operation, length = split(cigar[~index if on_the_right else index])
        if operation not in (SOFT_CLIP, HARD_CLIP):
            break
        total += length
    return total


@kernel
def _scores(quals: Ragged) -> Array:
    scores = np.empty(len(quals.offsets) - 1, np.int16)
    for index in range(len(scores)):
        qual, total = row(quals, index), 0
        for at in range(len(qual)):
            total += qual[at] * ((qual[at] >= MIN_QUALITY) & (qual[at] != NO_QUALITY))
        scores[index] = min(total, MAX_SCORE)
    return scores
