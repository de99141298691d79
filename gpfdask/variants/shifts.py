"""How far an indel can be shifted through a repeat, for the kernels that normalise alleles."""

from gpfdask.jit import helper
from gpfdask.reads.ragged import Array


@helper
def shifts(genome: Array, start: int, end: int, unit: Array, most: int) -> tuple[int, int]:
    """How far the inserted or deleted bases repeat to the left and to the right, up to `most`.

    The line ends around each contig of the reference's clean copy stop a shift.
    """
    left = right = 0
    while left < most and genome[start - 1 - left] == unit[(-1 - left) % len(unit)]:
        left += 1
    while right < most and genome[end + right] == unit[right % len(unit)]:
        right += 1
    return left, right
