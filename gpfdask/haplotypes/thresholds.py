"""The thresholds of pile-up, assembly and the pair-HMM, which each caller sets for its own task."""

from typing import NamedTuple


class Thresholds(NamedTuple):
    """The defaults are the germline caller's. Qualities and scores are on the Phred scale."""

    # Pile-up
    least_mapq: int = 10  # below this, reads are used only where they are the majority
    most_trust: int = 45  # no read is surer than this, whatever its mapping quality
    stray_trust: int = 10  # of a read whose mate is on another contig
    least_end_quality: int = 10  # poorer bases are trimmed from the ends of reads

    # Candidates
    least_quality: int = 10  # of a base that supports a SNP, or is assembled
    least_reads: int = 2  # that show a SNP, a gap, a clip or a branch of the graph
    least_snp_score: int = 20  # well below what a call needs
    snp_share: float = 0.7  # of one chromosome copy's reads, that are expected to show its SNP
    least_gap_share: float = 0.12  # of one chromosome copy's reads

    # Assembly
    most_assembled: int = 200  # reads of one sample in a region
    least_branch_share: float = 0.08  # of the reads through a node of the graph

    # Pair-HMM
    most_scored: int = 500  # reads of one sample at a locus
    sound_quality: int = 30  # poorer bases are worth less than they claim
    gap_open: int = 45  # outside repeats
    gap_extend: int = 10


GERMLINE = Thresholds()
