"""Decides where each read is cut: at its primer's inner edge, unless a variant needs more.

An indel beside a primer, or any change in a repeat there, shows only against some of the primer's
bases, which stay as an *anchor*. They stay in all of that primer's reads, or those without the
variant could not speak against it. A primer that is only guessed also ends at the first variant in
its own reads, since primers are made to fit the reference. That keeps the calls of RAD loci, whose
ends are real sequence.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.primers import sites
from gpfdask.cleaner.primers.differences import CLIP, GAP, Differences, differences_of
from gpfdask.cleaner.primers.ends import SLACK, Ends, aligned_rows, covering, ends_of
from gpfdask.cleaner.primers.long_indels import SHORTEST_CLIP, Junctions, first_words, junctions_of
from gpfdask.cleaner.primers.repeats import in_repeats
from gpfdask.cleaner.primers.sites import NOWHERE, Primers
from gpfdask.haplotypes.assembly import K
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

ANCHOR = 10
LEAST_READS, LEAST_SHARE = 2, 0.1  # that show a variant
# So many reads speak for the other samples too. Two errors alike are found in any large cohort.
CONVINCING_READS = 5


class Variants(NamedTuple):
    """What the reads show near their primers, on one side."""

    low: Array  # places, around any repeat that it lies in
    high: Array
    anchor: Array  # the bases that it needs before it
    reads: Array


class Side(NamedTuple):
    """One side of a sample's aligned reads."""

    ends: Ends
    inner: Array  # by read: the inner edge of its primer
    is_guessed: bool
    variants: Variants
    snp_ends: Array  # in order: of the SNPs that reads show between their primers

    def cuts(self, others: Variants) -> Array:
        """The first place that stays of each read, for its sample's variants and for `others`.

        An anchor stops short of a SNP that a neighbour's reads show under it.
        """
        low, high, anchor, _ = _joined([self.variants, others])
        past_snp = np.r_[NOWHERE, self.snp_ends][self.snp_ends.searchsorted(low, "right")]
        kept_from, order = np.maximum(low - anchor, past_snp), np.argsort(high)
        needed = np.minimum.accumulate(np.r_[kept_from[order], -NOWHERE][::-1])[::-1]
        real_from = self.ends.molecule if self.is_guessed else self.inner
        return np.minimum(self.inner, needed[high[order].searchsorted(real_from)])


def sides_of(
    reads: Reads, genome: Genome, scheme: tuple[Primers, Primers] | None, read_length: int
) -> tuple[Side, Side]:
    """The two sides of a sample's `aligned_rows`. Without a scheme, the primers are guessed."""
    left, right = ends_of(reads, rows := aligned_rows(reads))
    found = differences_of(reads, rows, genome)
    if scheme:
        first = sites.listed_cuts(left, scheme[0], right, scheme[1])
        last = sites.listed_cuts(right, scheme[1], left, scheme[0])
    else:
        is_short = reads.seq.lengths[rows] < read_length
        first, is_stacked_left = sites.guessed_cuts(left, is_short)
        last, is_stacked_right = sites.guessed_cuts(right, is_short)
    start, end = np.maximum(left.read, first), -np.maximum(right.read, last)
    is_inside = (start[found.read] <= found.low) & (found.low < end[found.read])
    snps = _snps(found.take(is_inside), start, np.maximum(start, end))
    if guess := not scheme:
        on_left, on_right = (found.take(x[found.read]) for x in (is_stacked_left, is_stacked_right))
    else:
        on_left = on_right = found.take(is_inside | (found.kind == GAP))
    words = first_words(reads.seq, rows)

    def variants(ends: Ends, far: Ends, inner: Array, own: Differences, words: Array) -> Variants:
        junctions = junctions_of(ends, far, inner, words, guess)
        return _variants(ends, inner, guess, own, junctions, genome)

    return (
        Side(left, first, guess, variants(left, right, first, on_left, words[0]), snps + 1),
        Side(
            right,
            last,
            guess,
            variants(right, left, last, on_right.mirrored(), words[1]),
            -snps[::-1],
        ),
    )


def convincing(sides: Sequence[Side]) -> Variants:
    """The variants of some samples that bear on all, so that all have genotypes there."""
    variants = _joined([side.variants for side in sides])
    return Variants._make(column[variants.reads >= CONVINCING_READS] for column in variants)


def _joined(parts: Sequence[Variants]) -> Variants:
    return Variants._make(map(np.concatenate, zip(*parts, strict=True)))


def _variants(
    ends: Ends,
    inner: Array,
    is_guessed: bool,
    found: Differences,
    junctions: Junctions,
    genome: Genome,
) -> Variants:
    """Those of some differences, and of the reads' clips, that many reads have near a primer."""
    # A clip at the far end of a pair's read is most often adapter, and the mate has its bases.
    is_clipped = (ends.soft_clip >= SHORTEST_CLIP) & (ends.is_start | (ends.is_open & is_guessed))
    at = ends.read[rows := np.flatnonzero(is_clipped)]
    clips = Differences(rows, at, at + SLACK, np.full(len(rows), CLIP))
    near = found.take((ends.read < inner + ANCHOR)[found.read])
    at, rows = junctions.place, len(inner) + np.arange(len(junctions.place))
    gaps = Differences(rows, at, at + 1, np.full(len(rows), GAP))
    # A clipped read may not get as far as its primer.
    edges = np.r_[np.maximum(inner, ends.read), junctions.inner]
    distinct, reads, edge = _tallied([near, clips, gaps], edges)
    depth = covering(
        ends.read, np.maximum(inner + ANCHOR, ends.read), np.minimum(distinct.low, edge)
    )
    is_variant = reads >= np.maximum(LEAST_READS, LEAST_SHARE * depth)
    variants, reads, edge = distinct.take(is_variant), reads[is_variant], edge[is_variant]
    low, high = in_repeats(variants, genome)
    anchor = ANCHOR * ((variants.kind >= GAP) | (high - low > 1))
    anchor[(variants.kind == GAP) & _is_crowded(variants.low)] = K
    return Variants._make(column[low - anchor < edge] for column in (low, high, anchor, reads))


def _is_crowded(places: Array) -> Array:
    """Which places have another one nearby. Only assembly can spell such changes together."""
    distinct = np.unique(places)
    return covering(distinct - ANCHOR, distinct + ANCHOR + 1, places) > 1


def _snps(found: Differences, start: Array, end: Array) -> Array:
    """The places, in order, at which many of the reads between `start` and `end` have a base."""
    (_, low, _, _), reads, _ = _tallied([found.take(found.kind < GAP)], start)
    return np.unique(low[reads >= np.maximum(LEAST_READS, LEAST_SHARE * covering(start, end, low))])


def _tallied(parts: Sequence[Differences], by_read: Array) -> tuple[Differences, Array, Array]:
    """The distinct differences, how many reads have each, and those reads' highest value."""
    columns = np.hstack([np.array(part) for part in parts])
    columns = columns[:, np.lexsort([by_read[columns[0]], *columns[1:]])]
    lasts = np.flatnonzero(np.diff(columns[1:], append=NOWHERE).any(axis=0))
    return Differences(*columns[:, lasts]), np.diff(lasts, prepend=-1), by_read[columns[0, lasts]]
