"""From `Reads` to BAM's records."""

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import binning
from gpfdask.formats.alignments.layout import (
    CODES,
    FIXED,
    FIXED_SIZE,
    MAX_CIGAR_LENGTH,
    MAX_NAME_LENGTH,
    PLAIN_FIELDS,
)
from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, copy, offsets_of, row
from gpfdask.reads.schema import Reads


def extents_of(reads: Reads) -> binning.Extents:
    is_unmapped = reads.flag & UNMAPPED != 0
    lengths = reference_lengths(reads.cigar) * ~is_unmapped
    return binning.Extents(reads.contig, reads.pos.astype(np.int64), lengths, is_unmapped)


def encode(reads: Reads) -> Ragged:
    """One row of bytes for each record."""
    _check_fit(reads)
    fixed = _fixed_fields(reads)
    offsets = offsets_of(fixed["size"].astype(np.int64) + 4)
    records = Ragged(np.empty(offsets[-1], np.uint8), offsets)
    cigars = Ragged(reads.cigar.values.view(np.uint8), 4 * reads.cigar.offsets)
    _fill(records, fixed.view(np.uint8), reads.name, cigars, reads.seq, reads.qual, reads.tags)
    return records


def _check_fit(reads: Reads) -> None:
    faults = {
        f"its name has over {MAX_NAME_LENGTH} characters": reads.name.lengths > MAX_NAME_LENGTH,
        f"its CIGAR has over {MAX_CIGAR_LENGTH} operations": reads.cigar.lengths > MAX_CIGAR_LENGTH,
        "it has not one quality for each base": reads.qual.lengths != reads.seq.lengths,
    }
    for cause, is_faulty in faults.items():
        if is_faulty.any():
            name = row(reads.name, int(is_faulty.argmax())).tobytes().decode(errors="replace")
            raise InputError(f"read {name} cannot be written: {cause}")


def _fixed_fields(reads: Reads) -> Array:
    fixed = np.empty(reads.size, FIXED)
    for field in PLAIN_FIELDS:
        fixed[field] = getattr(reads, field)
    name, cigar, seq = reads.name.lengths + 1, reads.cigar.lengths, reads.seq.lengths
    fixed["name_size"], fixed["cigar_size"], fixed["seq_size"] = name, cigar, seq
    fixed["size"] = FIXED_SIZE - 4 + name + 4 * cigar + (seq + 1) // 2 + seq + reads.tags.lengths
    fixed["bin"] = binning.bins(*extents_of(reads).windows(), binning.BAI_DEPTH)
    return fixed


@kernel
def _fill(
    records: Ragged,
    fixed: Array,
    names: Ragged,
    cigars: Ragged,
    seqs: Ragged,
    quals: Ragged,
    tags: Ragged,
) -> None:
    for number in range(len(records.offsets) - 1):
        rest = row(records, number)
        rest = _put(rest, fixed[number * FIXED_SIZE : (number + 1) * FIXED_SIZE])
        rest = _put(rest, row(names, number))
        rest[0] = 0
        rest = _put(rest[1:], row(cigars, number))
        rest = _put_bases(rest, row(seqs, number))
        rest = _put(rest, row(quals, number))
        _put(rest, row(tags, number))


@helper
def _put(room: Array, field: Array) -> Array:
    """Write a field, and return the room that is left."""
    copy(room, field)
    return room[len(field) :]


@helper
def _put_bases(room: Array, seq: Array) -> Array:
    pairs = len(seq) // 2
    for pair in range(pairs):
        # Unsigned, so that numba need not test for an index from the end.
        first, second = seq[np.uint64(2 * pair)], seq[np.uint64(2 * pair + 1)]
        room[pair] = CODES[first] << 4 | CODES[second]
    if len(seq) % 2:
        room[pairs] = CODES[seq[-1]] << 4
    return room[len(seq) - pairs :]
