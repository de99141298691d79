"""Keeps small variants in agreement with a sample's structural ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.footprints import Placed
from gpfdask.caller.sites import DELETED, NO_LIMIT, NON_REF, Site
from gpfdask.caller.spans import union
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array

NOWHERE = Spans(*np.empty((3, 0), np.int64))
UNSURE = 10  # GQ
LONG_ALLELE = 50  # bases gained or lost


class Rearranged(NamedTuple):
    """Where a sample's structural events bear on its small variants."""

    lost: Spans = NOWHERE  # it lacks a copy, so no genotype is sure
    misread: Spans = NOWHERE  # reads across a junction are aligned as if they had short alleles
    misassembled: Spans = NOWHERE  # they are assembled into long ones

    def doubted(self, within: Spans) -> Spans:
        """Where the reference is not sure either, within some spans."""
        return union(self.lost.intersection(within), self.misread.intersection(within))


def false_at_junctions(records: Sequence[Placed], samples: Sequence[Rearranged]) -> Array:
    """By record and sample, whether the reads across one of the sample's junctions explain it."""
    is_false = _within(records, [sample.misread for sample in samples])
    is_near = _within(records, [sample.misassembled for sample in samples])
    for at in np.flatnonzero((is_false | is_near).any(axis=1)).tolist():
        ref, *alts = (one for one in records[at].alleles if one not in (NON_REF, DELETED))
        if any(abs(len(alt) - len(ref)) >= LONG_ALLELE for alt in alts):
            is_false[at] = is_near[at]
    return is_false


def limited_by_rearrangements(sites: list[Site], samples: Sequence[Rearranged]) -> list[Site]:
    """Lower each sample's GQ where it lacks a copy. At a false site, leave it no genotype."""
    is_lost = _within(sites, [sample.lost for sample in samples])
    is_false, limited = false_at_junctions(sites, samples), list(sites)
    for at in np.flatnonzero((is_lost | is_false).any(axis=1)).tolist():
        site = sites[at].limited(np.where(is_lost[at], UNSURE, NO_LIMIT))
        limited[at] = site._replace(pl=site.pl * ~is_false[at, :, None])
    return limited


def _within(records: Sequence[Placed], sets: Sequence[Spans]) -> Array:
    """Which records start in each set of spans, or just before it, as an indel's does."""
    contig, pos = np.array([(one.contig, one.pos) for one in records], np.int64).reshape(-1, 2).T
    return np.column_stack(
        [own.contain(contig, pos) | own.contain(contig, pos + 1) for own in sets]
    )
