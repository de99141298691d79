"""What kernels assume about reads. numba checks no bounds, so these checks come first."""

import functools

import numpy as np

from gpfdask.errors import InputError
from gpfdask.jit import kernel
from gpfdask.reads import cigar
from gpfdask.reads.flags import UNMAPPED
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads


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
