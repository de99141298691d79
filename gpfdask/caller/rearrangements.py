"""Keeps small variants in agreement with a sample's structural ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.sites import NO_LIMIT, NON_REF, Site
from gpfdask.caller.spans import union
from gpfdask.reads.genome import Spans

NOWHERE = Spans(*np.empty((3, 0), np.int64))
UNSURE = 10  # GQ
LONG_ALLELE = 50  # bases gained or lost, by an allele that may be the structural event itself


class Rearranged(NamedTuple):
    """Where a sample's structural events bear on its small variants."""

    unsure: Spans = NOWHERE  # it lacks a copy, or may have a breakpoint, so no genotype is sure
    misread: Spans = NOWHERE  # reads across a junction are aligned as if they had small variants

    def __add__(self, other: "Rearranged") -> "Rearranged":  # type: ignore[override]
        return Rearranged(*map(union, self, other))

    def near(self, spans: Spans) -> Spans:
        """Those of both kinds within some spans."""
        return union(self.unsure.intersection(spans), self.misread.intersection(spans))


def limited_by_rearrangements(sites: list[Site], samples: Sequence[Rearranged]) -> list[Site]:
    """Lower each sample's GQ where it is unsure, and leave it no genotype where it is misread."""
    contig, pos = np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T
    is_unsure, is_misread = (
        np.column_stack(
            [spans.contain(contig, pos) | spans.contain(contig, pos + 1) for spans in kind]
        )
        for kind in zip(*samples, strict=True)
    )
    limited = list(sites)
    for number in np.flatnonzero((is_unsure | is_misread).any(axis=1)).tolist():
        site = sites[number].limited(np.where(is_unsure[number], UNSURE, NO_LIMIT))
        ref, *alts = (allele for allele in site.alleles if allele != NON_REF)
        if all(abs(len(alt) - len(ref)) < LONG_ALLELE for alt in alts):
            site = site._replace(
                pl=np.where(is_misread[number, :, None], 0, site.pl).astype(site.pl.dtype)
            )
        limited[number] = site
    return limited
