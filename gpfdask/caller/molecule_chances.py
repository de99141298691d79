"""Gives callers that work in NumPy the chances of a locus's reads."""

from gpfdask.caller.likelihoods import OUTLIER
from gpfdask.haplotypes.evidence import LocusReads, chances
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array


@kernel
def molecule_chances(logs: Array, locus_reads: LocusReads) -> Array:
    """Each molecule's chances, by hypothesis and read. A second mate has 1 for all."""
    return chances(logs, locus_reads, OUTLIER)
