"""Lets the two ends of a molecule count once in AD and DP, where they overlap."""

import numpy as np

from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.haplotypes.evidence import LocusReads
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.molecules import has_molecule
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads


def molecules_among(reads: Reads) -> Array | None:
    """A mask of the reads that stand for molecules; None without any."""
    is_molecule = has_molecule(reads.tags)
    return is_molecule if is_molecule.any() else None


def counted_once(
    logs: Array, locus_reads: LocusReads, pile: Pile, is_molecule: Array | None
) -> Array:
    """The log likelihoods, by allele and read, with the more telling mate speaking for both.

    The other then fits no allele, so it is not counted. `is_molecule` is by the pile's `row`.
    """
    if is_molecule is None:
        return logs
    one = np.flatnonzero(locus_reads.mate >= 0)
    reads = pile.reads[locus_reads.in_pile[one]]
    pairs = np.array([one, locus_reads.mate[one]])
    is_used = is_molecule[reads["row"]] & (logs.max(axis=0)[pairs] >= OUTLIER).all(axis=0)
    (one, other), names = pairs[:, is_used], reads["template"][is_used]
    lead = np.ptp(logs[:, one], axis=0) - np.ptp(logs[:, other], axis=0)
    is_first = np.where(lead == 0, names & 1, lead > 0)  # a tie must favour neither strand
    speaker, silent = np.where(is_first, [one, other], [other, one])
    both, logs = logs[:, one] + logs[:, other], logs.copy()
    logs[:, speaker] = both - both.max(axis=0) + logs[:, speaker].max(axis=0)
    logs[:, silent] = 2 * OUTLIER
    return logs
