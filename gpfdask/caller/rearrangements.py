"""Keeps small variants in agreement with a sample's structural ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.sites import DELETED, NO_LIMIT, NON_REF, Site
from gpfdask.caller.spans import union
from gpfdask.reads.genome import Spans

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


def limited_by_rearrangements(sites: list[Site], samples: Sequence[Rearranged]) -> list[Site]:
    """Lower each sample's GQ where it lacks a copy. At a false site, leave it no genotype."""
    contig, pos = np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T
    is_lost, is_misread, is_misassembled = (
        np.column_stack([own.contain(contig, pos) | own.contain(contig, pos + 1) for own in kind])
        for kind in zip(*samples, strict=True)
    )
    limited = list(sites)
    for at in np.flatnonzero((is_lost | is_misread | is_misassembled).any(axis=1)).tolist():
        site = sites[at].limited(np.where(is_lost[at], UNSURE, NO_LIMIT))
        ref, *alts = (allele for allele in site.alleles if allele not in (NON_REF, DELETED))
        is_long = any(abs(len(alt) - len(ref)) >= LONG_ALLELE for alt in alts)
        is_false = (is_misassembled if is_long else is_misread)[at]
        limited[at] = site._replace(pl=site.pl * ~is_false[:, None])
    return limited
