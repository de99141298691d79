"""Another caller can set the thresholds of pile-up, assembly and the pair-HMM."""

import numpy as np
import pytest

from gpfdask.haplotypes.assembly import assemble, reads_for
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.candidates import Candidates
from gpfdask.haplotypes.evidence import Cut, gather
from gpfdask.haplotypes.pairhmm import likelihoods
from gpfdask.haplotypes.pile import GenomeRange, pile_up
from gpfdask.haplotypes.str_error_model import count_slips
from gpfdask.haplotypes.thresholds import GERMLINE, Thresholds
from gpfdask.haplotypes.unmapped_mates import NO_READS, UnmappedMates
from gpfdask.reads.genome import BASE_CODES, Genome, Spans
from gpfdask.reads.ragged import Ragged
from tests import sam
from tests.caller.people import genome

BASES = genome(5, c=300)["c"].decode()
GENOME = Genome.of(BASES)
PLAIN, OTHER = BASES[100:200], "A" if BASES[150] != "A" else "C"
# A tumour's reads: three in a hundred have a SNP, and three a deletion.
KINDS = [
    (91, 60, "100M", PLAIN),
    (3, 60, "100M", PLAIN[:50] + OTHER + PLAIN[51:]),
    (3, 60, "50M3D47M", PLAIN[:50] + PLAIN[53:]),
    (2, 5, "100M", PLAIN),
]
LINES = [
    f"r{kind}_{number} 0 c 101 {mapq} {cigar} * 0 0 {seq} {':' * len(seq)}"  # qualities of 25
    for kind, (count, mapq, cigar, seq) in enumerate(KINDS)
    for number in range(count)
] + [f"stray 65 c 101 60 100M d 1 0 {PLAIN} {':' * 100}"]
READS = sam.parse("\n".join(["@SQ SN:c LN:300", "@SQ SN:d LN:1", *LINES]))[1]
SAMPLE_OF, LOCUS = np.zeros(READS.size, np.int64), GenomeRange(0, 149, 154)


def trust(pile):
    return pile.reads["trust"].sum()


def usable_bases(pile):
    return (pile.reads["high"] - pile.reads["low"]).sum()


def candidates(pile):
    intervals = CallingIntervals.of(Spans(*np.array([[0], [0], [300]])), GENOME)
    mates = UnmappedMates.of(READS, SAMPLE_OF, GENOME)
    found = Candidates(pile, mates, GENOME.bases, intervals, ())
    found.discover(0, 2)
    return len(found.support)


def bubbles(pile):
    return len(assemble(pile, reads_for(pile, 0, LOCUS, 0), NO_READS, GENOME.bases).spans)


def segments(pile):
    models = np.array([count_slips(pile, 0, np.empty((3, 0), np.int64)).model()])
    return gather(pile, LOCUS, Cut(25, 0, 3, 0, 300), models)[1]


def reads_left_out(pile):
    return len(pile.reads) - segments(pile).bases.size


def base_qualities(pile):
    return segments(pile).quality.sum()


def likelihood(pile):
    """Of the read that fits the reference worst."""
    return likelihoods(segments(pile), Ragged(BASE_CODES[GENOME.bases], np.array([0, 300]))).min()


# A threshold, another value for it, and what is then greater.
CHANGES = [
    ("least_mapq", 5, usable_bases),
    ("most_trust", 60, trust),
    ("stray_trust", 20, trust),
    ("least_snp_score", -200, candidates),
    ("snp_share", 0.05, candidates),
    ("least_gap_share", 0.02, candidates),
    ("least_branch_share", 0.02, bubbles),
    ("most_scored", 20, reads_left_out),
    ("gap_open", 25, likelihood),
    ("gap_extend", 3, likelihood),
]
SENSITIVE = GERMLINE._replace(snp_share=0.05, least_gap_share=0.02, least_branch_share=0.02)
# Likewise, what is then less than with the sensitive ones.
RESTRICTIONS = [
    ("least_end_quality", 26, usable_bases),
    ("least_quality", 26, bubbles),
    ("least_quality", 26, candidates),
    ("least_reads", 4, bubbles),
    ("least_reads", 4, candidates),
    ("most_assembled", 5, bubbles),
    ("sound_quality", 40, base_qualities),
]


def measured(measure, thresholds):
    return measure(pile_up(READS, SAMPLE_OF, np.zeros(1), GENOME, thresholds))


@pytest.mark.parametrize(("name", "value", "measure"), CHANGES)
def test_a_lenient_threshold_takes_effect(name, value, measure):
    assert measured(measure, Thresholds(**{name: value})) > measured(measure, GERMLINE)


@pytest.mark.parametrize(("name", "value", "measure"), RESTRICTIONS)
def test_a_strict_threshold_takes_effect(name, value, measure):
    assert measured(measure, SENSITIVE._replace(**{name: value})) < measured(measure, SENSITIVE)


def test_every_threshold_is_tried():
    assert {name for name, *_ in CHANGES + RESTRICTIONS} == set(Thresholds._fields)
