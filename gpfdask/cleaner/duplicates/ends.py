"""All that duplicate marking needs to know about a read: where it began, and how good it is."""

import numpy as np
import pyarrow as pa

from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.umis import umis_of
from gpfdask.jit import kernel
from gpfdask.reads.flags import MATE_UNMAPPED, NOT_PRIMARY, PAIRED, QC_FAIL, REVERSE, UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import NO_QUALITY, Reads
from gpfdask.reads.unclipped import five_primes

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
        "umi": pa.large_string(),
        "order": pa.int64(),
        "chunk": pa.int32(),
        "row": pa.int32(),
    }
)


def read_ends(reads: Reads, chunk: int, groups: Groups) -> pa.Table:
    """One row of `ENDS` for each mapped primary record. The bases are not looked at."""
    is_reverse = reads.flag & REVERSE != 0
    five_prime = five_primes(reads.pos, is_reverse, reads.cigar)
    umis = Ragged(np.empty(0, np.uint8), np.zeros(reads.size + 1, np.int64))
    if groups.has_any_umis:
        umis = umis_of(reads, groups.umi_source[reads.read_group])
    columns = {
        "library": groups.library[reads.read_group],
        "read_group": reads.read_group,
        "end": (reads.contig.astype(np.int64) << 34) + (five_prime << 1) + is_reverse,
        "flag": reads.flag,
        "score": _scores(reads.qual) - np.int16(MAX_SCORE + 1) * (reads.flag & QC_FAIL != 0),
        "name": reads.name.to_strings(),
        "umi": umis.to_strings(),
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
def _scores(quals: Ragged) -> Array:
    scores = np.empty(len(quals.offsets) - 1, np.int16)
    for index in range(len(scores)):
        qual, total = row(quals, index), np.uint32(0)  # narrow sums fill wide vectors
        for at in range(len(qual)):
            is_good = (qual[at] >= MIN_QUALITY) & (qual[at] != NO_QUALITY)
            total = np.uint32(total + qual[at] * is_good)
        scores[index] = min(int(total), MAX_SCORE)
    return scores
