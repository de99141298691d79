"""Keeps small variants in agreement with a sample's structural ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.footprints import Placed
from gpfdask.caller.other_copies import Excess
from gpfdask.caller.sites import DELETED, NO_LIMIT, NON_REF, Site
from gpfdask.caller.spans import joined
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array

NOWHERE = Spans(*np.empty((3, 0), np.int64))
UNSURE = 10  # GQ
LONG_ALLELE = 50  # bases gained or lost


class Marks(NamedTuple):
    """Spans of the whole genome in order, each with the samples it holds for. They may overlap."""

    start: Array = NOWHERE.start  # coordinates
    end: Array = NOWHERE.start
    carriers: Array = np.empty((0, 0), np.uint8)  # a row of packed bits for each
    farthest: Array = NOWHERE.start  # of the ends so far

    @staticmethod
    def of(start: Array, end: Array, carriers: Array) -> "Marks":
        rows = start.argsort(kind="stable")
        return Marks(start[rows], end[rows], carriers[rows], np.maximum.accumulate(end[rows]))

    def near(self, sample: int, first: int, last: int) -> Spans:
        """A sample's, merged: those that touch a range of coordinates, and perhaps some more."""
        rows = slice(self.farthest.searchsorted(first), self.start.searchsorted(last, "right"))
        if rows.start >= rows.stop:
            return NOWHERE
        is_own = self.carriers[rows, sample // 8] & (0x80 >> sample % 8) > 0
        start, end = self.start[rows][is_own], self.end[rows][is_own]
        return Spans(start >> 32, start & 0xFFFFFFFF, end & 0xFFFFFFFF).merged()


class Footprints(NamedTuple):
    """Where the structural events of a run's samples bear on their small variants."""

    lost: Marks = Marks()  # a copy is lacking, so no genotype is sure
    short_losses: Marks = Marks()  # the same, unless the caller finds the deletion by itself
    misread: Marks = Marks()  # reads across a junction are aligned as if they had short alleles
    open_insertions: Marks = Marks()  # the same, unless the caller spells the insertion by itself
    misassembled: Marks = Marks()  # they are assembled into long ones
    duplicated: Marks = Marks()  # the further reads are of the sample's own copies, in tandem

    def along_with(self, other: "Footprints") -> "Footprints":
        return Footprints._make(
            Marks.of(*map(np.concatenate, zip(own[:3], others[:3], strict=True)))
            for own, others in zip(self, other, strict=True)
        )


class Rearranged(NamedTuple):
    """One sample's share of the footprints, of which all samples hold the same copy.

    It also has the places where only its own depth raises a doubt.
    """

    footprints: Footprints = Footprints()
    sample: int = 0
    shallow: Spans = NOWHERE  # a copy may be lacking
    excess: Excess = Excess()

    def doubted(self, within: Spans) -> Spans:
        """Where the reference is not sure either, within some spans."""
        if not len(within.contig):
            return NOWHERE
        starts, ends = (coordinate(within.contig, edge) for edge in within[1:])
        own = self.footprints
        kinds = own.lost, own.short_losses, own.misread, own.open_insertions
        near = (marks.near(self.sample, starts[0], ends[-1]) for marks in kinds)
        return joined(*near, self.shallow, self.excess.hiding).merged().intersection(within)


def false_at_junctions(
    records: Sequence[Placed], samples: Sequence[Rearranged], is_spelled: Array | bool = False
) -> Array:
    """By record and sample, whether the reads across one of the sample's junctions explain it.

    `is_spelled` tells likewise whether the record was called along with a long insertion.
    """
    is_false = _within(records, [(one.footprints.open_insertions, one.sample) for one in samples])
    is_false &= np.logical_not(is_spelled)
    is_false |= _within(records, [(one.footprints.misread, one.sample) for one in samples])
    is_near = _within(records, [(one.footprints.misassembled, one.sample) for one in samples])
    for at in np.flatnonzero((is_false | is_near).any(axis=1)).tolist():
        ref, *alts = (one for one in records[at].alleles if one not in (NON_REF, DELETED))
        if any(abs(len(alt) - len(ref)) >= LONG_ALLELE for alt in alts):
            is_false[at] = is_near[at]
    return is_false


def limited_by_rearrangements(sites: list[Site], samples: Sequence[Rearranged]) -> list[Site]:
    """Lower each sample's GQ where it lacks a copy. At a false site, leave it no genotype."""
    is_lost = _within(sites, [(one.footprints.lost, one.sample) for one in samples])
    contig, pos = np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T
    for sample, one in enumerate(samples):
        for at in np.flatnonzero(one.shallow.contain(contig, pos)).tolist():
            is_lost[at, sample] |= not _shows_both_copies(sites[at], sample)
    is_under = _within(sites, [(one.footprints.short_losses, one.sample) for one in samples])
    for at in np.flatnonzero(is_under.any(axis=1)).tolist():
        is_lost[at] |= is_under[at] & (not _has_deletion(sites[at]))
    is_spelled = np.zeros_like(is_lost)
    for at, site in enumerate(sites):
        is_spelled[at] = site.is_beside_insertion
    is_false, limited = false_at_junctions(sites, samples, is_spelled), list(sites)
    for at in np.flatnonzero((is_lost | is_false).any(axis=1)).tolist():
        site = sites[at].limited(np.where(is_lost[at], UNSURE, NO_LIMIT))
        limited[at] = site._replace(pl=site.pl * ~is_false[at, :, None])
    return limited


def _shows_both_copies(site: Site, sample: int) -> bool:
    """Whether the sample is a diploid with two alleles there, which rules out the loss of one."""
    if site.ploidy[sample] != 2:
        return False
    return bool(site.pl[sample, [n * (n + 3) // 2 for n in range(len(site.alleles))]].all())


def _has_deletion(site: Site) -> bool:
    """Whether a long deletion is among its alleles. In a repeat, the callers' lengths differ."""
    ref, *alts = (allele for allele in site.alleles if allele != NON_REF)
    return DELETED in alts or any(len(ref) - len(alt) >= LONG_ALLELE / 2 for alt in alts)


def _within(records: Sequence[Placed], samples: Sequence[tuple[Marks, int]]) -> Array:
    """Which records start in each sample's marks, or just before them, as an indel's does."""
    contig, pos = np.array([(one.contig, one.pos) for one in records], np.int64).reshape(-1, 2).T
    places, found = coordinate(contig, pos), np.zeros((len(records), len(samples)), bool)
    for column, (marks, sample) in enumerate(samples if len(records) else ()):
        if len((own := marks.near(sample, places.min(), places.max() + 1)).contig):
            found[:, column] = own.contain(contig, pos) | own.contain(contig, pos + 1)
    return found
