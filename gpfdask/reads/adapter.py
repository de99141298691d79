"""Where a read has run through its fragment, into the adapter. The rule is GATK's."""

from gpfdask.jit import helper
from gpfdask.reads.flags import MATE_REVERSE, MATE_UNMAPPED, PAIRED, REVERSE, UNMAPPED

FAR = 1 << 40


@helper
def fragment_bounds(flag: int, pos: int, end: int, mate_pos: int, tlen: int) -> tuple[int, int]:
    """The half-open stretch of the contig outside which a read's bases are adapter.

    Only the read's 3' side has a bound, and only where the pair gives the fragment's size.
    The other bound is -FAR or FAR.
    """
    is_reverse = flag & REVERSE != 0
    facing = is_reverse != (flag & MATE_REVERSE != 0)
    if flag & (PAIRED | UNMAPPED | MATE_UNMAPPED) != PAIRED or not facing or tlen == 0:
        return -FAR, FAR
    if is_reverse:
        return (mate_pos if end - 1 > mate_pos else -FAR), FAR
    return -FAR, (pos + abs(tlen) if pos <= mate_pos + tlen else FAR)
