"""What kernels assume about reads. numba checks no bounds, so these checks come first."""

import functools

import numpy as np

from gpfdask.errors import InputError
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads
from gpfdask.reads.tags import VALUE_SIZES, field_end


def checked(reads: Reads, contig_lengths: Array, origin: str) -> Reads:
    """Refuse reads that do not fit their CIGARs or their contigs, and long reads."""
    require_short(reads, origin)
    require, lengths = functools.partial(_require, reads, origin), reads.seq.lengths
    require(lengths == reads.qual.lengths, "it has not as many qualities as bases")
    require((reads.contig >= -1) & (reads.contig < len(contig_lengths)), "its contig is unknown")
    unmapped = reads.flag & UNMAPPED != 0
    claimed = _read_lengths(reads.cigar)
    fits = (claimed == lengths) | (lengths == 0) | (reads.cigar.lengths == 0)
    require((claimed >= 0) & fits, "its CIGAR does not fit its bases")
    is_placed = (reads.contig >= 0) & (reads.pos >= 0)
    require(unmapped | is_placed, "it is mapped, but has no position")
    ends = reads.pos + cigar.reference_lengths(reads.cigar)
    inside = ends <= np.append(contig_lengths, 0)[reads.contig]
    require(unmapped | inside, "its alignment runs past the end of the contig")
    return reads


def require_well_formed(reads: Reads, contigs: int, read_groups: int, origin: str) -> None:
    """Refuse what no parser of ours gives, but a user's code may."""
    require = functools.partial(_require, reads, origin)
    mates, groups = reads.mate_contig, reads.read_group
    require((mates >= -1) & (mates < contigs), "its mate's contig is unknown")
    require((groups >= -1) & (groups < read_groups), "its read group is unknown")
    require(_have_whole_fields(reads.tags), "its tags are not as in BAM; set one by a column")
    is_upper = np.ones(reads.size, bool)
    lower = np.flatnonzero(reads.seq.values > ord("Z"))
    is_upper[reads.seq.offsets.searchsorted(lower, "right") - 1] = False
    require(is_upper, "its bases are not upper-case letters")


def require_short(reads: Reads, origin: str) -> None:
    cause = f"it has over {MAX_READ_LENGTH:,} bases; gpfdask is for short reads"
    _require(reads, origin, reads.seq.lengths <= MAX_READ_LENGTH, cause)


def _require(reads: Reads, origin: str, holds: Array, cause: str) -> None:
    for index in np.flatnonzero(~holds)[:1]:
        name = row(reads.name, index).tobytes().decode(errors="replace")
        raise InputError(f"{origin}, read '{name}': {cause}")


@kernel
def _read_lengths(cigars: Ragged) -> Array:
    """-1 where an operation is unknown."""
    lengths = np.empty(len(cigars.offsets) - 1, np.int64)
    for index in range(len(lengths)):
        lengths[index] = cigar.read_length(row(cigars, index))
        for element in row(cigars, index):
            if cigar.split(element)[0] > cigar.DIFFERENT:
                lengths[index] = -1
    return lengths


@kernel
def _have_whole_fields(tags: Ragged) -> Array:
    are_whole = np.empty(len(tags.offsets) - 1, np.bool_)
    for index in range(len(are_whole)):
        fields, start = row(tags, index), 0
        while start < len(fields) and _tells_its_end(fields[start:]):
            start = field_end(fields, start)
        are_whole[index] = start == len(fields)
    return are_whole


@helper
def _tells_its_end(fields: Array) -> bool:
    """Whether `field_end` can follow the first field without leaving the bytes."""
    if len(fields) < 4:
        return False
    if fields[2] == ord("B"):
        return len(fields) >= 8 and VALUE_SIZES[fields[3]] > 0
    if fields[2] == ord("Z") or fields[2] == ord("H"):
        end = 3
        while end < len(fields) and fields[end]:
            end += 1
        return end < len(fields)
    return VALUE_SIZES[fields[2]] > 0
