"""Tells a short deletion with a small variant beside it from one with new bases at its junction.

The clips of the two look alike, since a match ends at the variant.
"""

import numpy as np

from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.structural.breakends import Junction, flank

BASES_FOR_AN_EDIT = 10  # of those at the junction, for each edit after the first


def without_small_variants(junction: Junction, genome: Genome) -> Junction:
    """The deletion alone, if the bases at its junction are nearly those at its own two ends.

    The rest is left to the caller of small variants, so a deletion too long for that stays whole.
    """
    if junction.kind != "DEL" or not junction.inserted or junction.growth < -LONGEST_INDEL:
        return junction
    new, old = junction.inserted, flank(genome, -junction.first, junction.distance)
    (before, left), (after, right) = _fits(new, old), _fits(new[::-1], old[::-1])
    edits = before + after[::-1]
    if edits[split := int(edits.argmin())] > 1 + len(new) // BASES_FOR_AN_EDIT:
        return junction
    first, second = junction.first - int(left[split]), junction.second - int(right[::-1][split])
    return Junction(first, second).normalized(genome)


def _fits(new: bytes, old: bytes) -> tuple[Array, Array]:
    """For each prefix of `new`, the fewest edits from a prefix of `old`, and that one's length."""
    bases, lengths = np.frombuffer(old, np.uint8), np.arange(len(old) + 1)
    rows = [lengths]
    for base in new:
        above = rows[-1]
        row = np.r_[above[0] + 1, np.minimum(above[1:] + 1, above[:-1] + (bases != base))]
        rows.append(np.minimum.accumulate(row - lengths) + lengths)
    # Of equal fits, that by a SNP wins over that by an indel.
    off_diagonal = lengths != np.arange(len(rows))[:, None]
    return np.min(rows, axis=1), (2 * np.array(rows) + off_diagonal).argmin(axis=1)
