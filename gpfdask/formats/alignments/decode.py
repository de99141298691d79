"""From BAM's records to `Reads`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.alignments import headers, scan
from gpfdask.formats.alignments.layout import FIXED, FIXED_SIZE, LETTERS, PLAIN_FIELDS
from gpfdask.formats.header import SamHeader
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array, Ragged, gather, offsets_of
from gpfdask.reads.schema import NO_QUALITY, Reads
from gpfdask.reads.tags import text_values

_LETTER_PAIRS = np.column_stack([LETTERS.repeat(16), np.tile(LETTERS, 16)]).view("<u2").ravel()


def decode(content: bytearray, header: SamHeader, first_order: int, source: str) -> Reads:
    """Check and decode whole records. `source` says in an error where they came from."""
    data = np.frombuffer(content, np.uint8)
    offsets, fault = scan.scan(data, len(header.contigs.names))
    if fault != scan.SOUND:
        raise InputError(f"{source}: {_culprit(data, offsets, fault)}: {scan.CAUSES[fault]}")
    starts, ends = offsets[:-1], offsets[1:]
    fixed = gather(data, starts, np.full(len(starts), FIXED_SIZE)).values.view(FIXED)
    name_size, cigar_size, seq_size = (
        fixed[field].astype(np.int64) for field in ("name_size", "cigar_size", "seq_size")
    )
    cigar_starts = starts + FIXED_SIZE + name_size
    seq_starts = cigar_starts + 4 * cigar_size
    qual_starts = seq_starts + (seq_size + 1) // 2
    tag_starts = qual_starts + seq_size
    cigars = gather(data, cigar_starts, 4 * cigar_size)
    tags = gather(data, tag_starts, ends - tag_starts)
    return Reads(
        name=gather(data, starts + FIXED_SIZE, name_size - 1),
        cigar=Ragged(cigars.values.view(np.uint32), cigars.offsets // 4),
        seq=_bases(gather(data, seq_starts, (seq_size + 1) // 2), seq_size),
        qual=_qualities(gather(data, qual_starts, seq_size)),
        tags=tags,
        read_group=_read_groups(tags, header),
        order=first_order + np.arange(len(starts)),
        **{field: fixed[field].copy() for field in PLAIN_FIELDS},
    )


def _culprit(data: Array, offsets: Array, fault: int) -> str:
    """The faulty record, which follows the sound ones, by the best name there is for it."""

    def name_at(start: int) -> str:
        return data[start + FIXED_SIZE :][:255].tobytes().partition(b"\0")[0].decode()

    if fault not in (scan.CUT, scan.SIZES, scan.NAME):
        return f"read {name_at(offsets[-1])}"
    return (
        f"the record after read {name_at(offsets[-2])}" if len(offsets) > 1 else "the first record"
    )


def _bases(packed: Ragged, lengths: Array) -> Ragged:
    letters = _spell(packed.values).view(np.uint8)
    if not (lengths & 1).any():
        return Ragged(letters, offsets_of(lengths))
    return gather(letters, 2 * packed.offsets[:-1], lengths)


@kernel
def _spell(packed: Array) -> Array:
    pairs = np.empty(len(packed), np.uint16)
    for index in range(len(packed)):
        pairs[index] = _LETTER_PAIRS[packed[index]]
    return pairs


def _qualities(quals: Ragged) -> Ragged:
    """A record has no qualities if the first is missing, whatever the others are."""
    lengths = quals.lengths
    is_missing = lengths > 0
    is_missing[is_missing] = quals.values[quals.offsets[:-1][is_missing]] == NO_QUALITY
    if is_missing.any():
        quals.values[is_missing.repeat(lengths)] = NO_QUALITY
    return quals


def _read_groups(tags: Ragged, header: SamHeader) -> Array:
    ids = pa.array(
        [headers.to_bytes(group["ID"]) for group in header.read_groups], pa.large_binary()
    )
    return np.array(pc.index_in(text_values(tags, "RG").to_binary(), ids).fill_null(-1), np.int32)
