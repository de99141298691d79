"""Finding and checking BAM's records. Every later kernel trusts what passes here."""

import numpy as np

from gpfdask.formats.alignments.layout import FIXED, FIXED_SIZE, MAX_QUALITY
from gpfdask.jit import helper, kernel
from gpfdask.reads.cigar import DIFFERENT, split, uses_read
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import NO_QUALITY
from gpfdask.reads.tags import VALUE_SIZES

SOUND, CUT, SIZES, NAME, CONTIG, POSITION, OPERATION, READ_LENGTH, QUALITY, TAG = range(10)
CAUSES = {
    CUT: "it does not end where the next record begins",
    SIZES: "its fields do not fit in its length",
    NAME: "its name is not printable text",
    CONTIG: "it or its mate lies on a contig that is not in the header",
    POSITION: "its or its mate's position is negative, or it is mapped but has none",
    OPERATION: "its CIGAR has an unknown operation",
    READ_LENGTH: "its CIGAR and its sequence differ in length",
    QUALITY: f"it has a base quality over {MAX_QUALITY}",
    TAG: "one of its tags is malformed",
}

_AT = {name: field[1] for name, field in (FIXED.fields or {}).items()}
_CONTIG, _POS, _MATE_CONTIG, _MATE_POS = (
    _AT[n] for n in ("contig", "pos", "mate_contig", "mate_pos")
)
_NAME_SIZE, _CIGAR_SIZE, _SEQ_SIZE, _FLAG = (
    _AT[n] for n in ("name_size", "cigar_size", "seq_size", "flag")
)


@kernel
def scan(data: Array, contig_count: int) -> tuple[Array, int]:
    """The offsets of the sound records at the start of `data`, and the fault that ends them."""
    offsets = np.empty(len(data) // FIXED_SIZE + 1, np.int64)
    count = at = 0
    fault = SOUND
    while at < len(data):
        rest = data[at:]
        size = 4 + _int32(rest, 0) if len(rest) >= FIXED_SIZE else FIXED_SIZE
        if not FIXED_SIZE <= size <= len(rest):
            fault = SIZES if size < FIXED_SIZE else CUT
        else:
            fault = _fault(rest[:size], contig_count)
        if fault != SOUND:
            break
        offsets[count] = at
        count, at = count + 1, at + size
    offsets[count] = at
    return offsets[: count + 1], fault


def guess_start(content: bytearray, contig_count: int) -> int:
    """The first place from which sound records follow each other to the end; -1 if none."""
    data = np.frombuffer(content, np.uint8)
    for start in _candidates(data, contig_count).tolist():
        offsets, fault = scan(data[start:], contig_count)
        if len(offsets) > 1 and fault in (SOUND, CUT):
            return int(start)
    return -1


def _candidates(data: Array, contig_count: int) -> Array:
    """The places in the first block whose sizes and contigs could be a record's."""
    count = min(len(data) - FIXED_SIZE, 1 << 16)
    if count <= 0:
        return np.empty(0, np.int64)
    fixed = np.ndarray(count, FIXED, data, strides=(1,))
    places = np.flatnonzero((fixed["size"] >= FIXED_SIZE - 4) & (fixed["size"] < len(data)))
    contigs = fixed["contig"][places]
    return places[(contigs >= -1) & (contigs < contig_count)]


@helper
def _fault(record: Array, contig_count: int) -> int:
    seq_size = _int32(record, _SEQ_SIZE)
    cigar_start = FIXED_SIZE + record[_NAME_SIZE]
    seq_start = cigar_start + 4 * _uint16(record, _CIGAR_SIZE)
    tags_start = seq_start + (seq_size + 1) // 2 + seq_size
    if cigar_start == FIXED_SIZE or seq_size < 0 or tags_start > len(record):
        return SIZES
    if record[cigar_start - 1] or not _is_within(record[FIXED_SIZE : cigar_start - 1], 32, 126):
        return NAME
    qual = record[tags_start - seq_size : tags_start]
    if seq_size and qual[0] != NO_QUALITY and not _is_within(qual, 0, MAX_QUALITY):
        return QUALITY
    if not _are_tags(record[tags_start:]):
        return TAG
    return _place_fault(record, contig_count) or _cigar_fault(
        record[cigar_start:seq_start], seq_size
    )


@helper
def _place_fault(record: Array, contig_count: int) -> int:
    contig, mate_contig = _int32(record, _CONTIG), _int32(record, _MATE_CONTIG)
    if not (-1 <= contig < contig_count and -1 <= mate_contig < contig_count):
        return CONTIG
    lowest = -1 if record[_FLAG] & UNMAPPED else 0
    if contig < lowest or _int32(record, _POS) < lowest or _int32(record, _MATE_POS) < -1:
        return POSITION
    return SOUND


@helper
def _cigar_fault(cigar: Array, seq_size: int) -> int:
    read_length = 0
    for at in range(0, len(cigar), 4):
        operation, length = split(_int32(cigar, at) & 0xFFFFFFFF)
        if operation > DIFFERENT:
            return OPERATION
        read_length += length * uses_read(operation)
    return READ_LENGTH if len(cigar) and seq_size and read_length != seq_size else SOUND


@helper
def _are_tags(rest: Array) -> bool:
    while len(rest):
        if len(rest) < 4 or not _is_within(rest[:2], 33, 126):
            return False
        size = _value_size(rest[2], rest[3:])
        if not 0 < size <= len(rest) - 3:
            return False
        rest = rest[3 + size :]
    return True


@helper
def _value_size(kind: int, value: Array) -> int:
    """The size of the tag's value that begins here, or 0 if it is malformed."""
    if kind == ord("Z") or kind == ord("H"):
        for at in range(len(value)):
            if value[at] == 0:
                return at + 1
    elif kind == ord("B") and len(value) >= 5 and VALUE_SIZES[value[0]]:
        return 5 + (_int32(value, 1) & 0xFFFFFFFF) * VALUE_SIZES[value[0]]
    return VALUE_SIZES[kind]


@helper
def _is_within(values: Array, low: int, high: int) -> bool:
    furthest = np.uint8(0)
    for at in range(len(values)):  # in bytes and with no early exit, so that it is vectorised
        furthest = max(furthest, np.uint8(values[at] - low))
    return bool(furthest <= high - low)


@helper
def _uint16(data: Array, at: int) -> int:
    return np.int64(data[at]) | np.int64(data[at + 1]) << 8  # type: ignore[return-value]


@helper
def _int32(data: Array, at: int) -> int:
    return np.int64(np.int32(_uint16(data, at) | _uint16(data, at + 2) << 16))  # type: ignore[return-value]
