"""Decides which variants of the truth and of the calls are right.

Most have an equal on the other side, once they are split and shifted left. Only around the rest,
the *disputed* ones, are haplotypes searched.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.comparison.alleles import CALLS, FILTERED, NO_GENOTYPE, TRUTH, Alleles, in_groups
from gpfdask.comparison.neighbours import Extents
from gpfdask.comparison.search import MOST_HAPLOTYPES, Clusters, match_haplotypes
from gpfdask.comparison.spelling import Primitives, decompose
from gpfdask.reads.ragged import Array, Ragged, hash_rows, offsets_of

ALL_COPIES = 720_720  # which every ploidy up to 16 divides
SIDES = 3


class Verdicts(NamedTuple):
    """The distinct variants, in order. The last four arrays have a row for each side."""

    start: Array
    end: Array
    bases: Ragged
    is_unsure: Array  # the search around it was bounded
    qual: Array  # the lowest among the calls that have it, or that match it
    share: Array  # of ALL_COPIES; 0 if the side lacks it
    is_right: Array
    is_wrong: Array
    allele: Array  # one of those that have it


class _Pieces(NamedTuple):
    """For each primitive."""

    variant: Array
    allele: Array
    side: Array
    share: Array
    has_genotype: Array
    variants: int

    def shares(self, mask: Array | bool = True) -> Array:
        cells, size = self.side * self.variants + self.variant, SIDES * self.variants
        return np.bincount(cells, self.share * mask, size).astype(np.int64).reshape(SIDES, -1)

    def agree(self, shares: Array) -> Array:
        """Which variants have the same genotype on both sides, as far as it is known."""
        is_open = self.any_of(~self.has_genotype & (self.side != FILTERED))
        return (shares[TRUTH] == shares[CALLS]) | (is_open & shares[:FILTERED].all(axis=0))

    def any_of(self, mask: Array) -> Array:
        return np.bincount(self.variant[mask], minlength=self.variants) > 0


class _Search(NamedTuple):
    """For each allele."""

    is_matched: Array
    is_unsure: Array
    qual: Array  # the lowest of the disputed calls that were matched in its cluster


def judge(alleles: Alleles, genome: Array) -> Verdicts:
    primitives = decompose(genome, alleles.start, alleles.end, alleles.bases)
    pieces, firsts = _pieces(alleles, primitives)
    shares = pieces.shares()
    is_disputed = ~pieces.agree(shares)[pieces.variant] & (pieces.side != FILTERED)
    found = _search(alleles, primitives, pieces.variant, is_disputed, genome)

    is_matched = found.is_matched[pieces.allele]
    rest = pieces.shares(~is_matched)
    is_right = (shares > 0) & ((rest == 0) | pieces.agree(rest))
    qual = np.full(pieces.variants, np.inf)
    own = np.where(pieces.side == CALLS, alleles.qual[pieces.allele], np.inf)
    is_found = is_matched & is_disputed & (pieces.side == TRUTH)
    np.minimum.at(qual, pieces.variant, np.where(is_found, found.qual[pieces.allele], own))
    allele = np.zeros(shares.shape, np.int64)
    np.maximum.at(allele, (pieces.side, pieces.variant), pieces.allele)
    return Verdicts(
        primitives.start[firsts],
        primitives.end[firsts],
        primitives.bases.take(firsts),
        pieces.any_of(found.is_unsure[pieces.allele]),
        qual,
        shares,
        is_right,
        (shares > 0) & ~is_right,
        allele,
    )


def _pieces(alleles: Alleles, primitives: Primitives) -> tuple[_Pieces, Array]:
    """Number the distinct variants. Also return one primitive of each."""
    order, is_first = in_groups(hash_rows(primitives.bases), primitives.end, primitives.start)
    variant = np.empty(len(order), np.int64)
    variant[order] = np.cumsum(is_first) - 1
    allele = primitives.allele
    side, copies, ploidy = (
        column[allele].astype(np.int64) for column in (alleles.side, alleles.copies, alleles.ploidy)
    )
    share = copies * ALL_COPIES // np.maximum(ploidy, 1)
    pieces = _Pieces(variant, allele, side, share, ploidy != NO_GENOTYPE, int(is_first.sum()))
    return pieces, order[is_first]


def _search(
    alleles: Alleles, primitives: Primitives, variant: Array, is_disputed: Array, genome: Array
) -> _Search:
    """Search the clusters around the disputed primitives, where that can change a verdict."""
    count, disputed = len(alleles.start), primitives.allele[is_disputed]
    extents = Extents(alleles.start.copy(), alleles.end.copy())
    np.minimum.at(extents.left, primitives.allele, primitives.start)
    np.maximum.at(extents.right, primitives.allele, primitives.reach)
    rows = np.flatnonzero(extents.are_near(extents.take(disputed)) & (alleles.side != FILTERED))
    cluster = np.full(count, len(rows))  # the other alleles get one that is never searched
    cluster[rows], cuts = extents.take(rows).clusters()

    # One variant more or less changes the bases, and SNPs alone have just one spelling.
    size = len(rows) + 1
    disputes = np.unique(cluster[disputed] << 32 | variant[is_disputed]) >> 32
    is_indel = alleles.end - alleles.start != alleles.bases.lengths
    is_promising = np.bincount(disputes, minlength=size) > 1
    is_promising &= np.bincount(cluster[is_indel], minlength=size) > 0
    haplotypes = _haplotypes(alleles.ploidy[rows], cluster[rows], size)
    is_bounded = is_promising & (haplotypes > MOST_HAPLOTYPES)
    is_searched = is_promising & ~is_bounded

    slot = 2 * alleles.start + ~alleles.fills_gap
    rows = np.flatnonzero(is_searched[cluster])
    ties = hash_rows(alleles.bases.take(rows)), alleles.copies[rows], alleles.side[rows]
    rows = rows[np.lexsort((*ties, alleles.end[rows], slot[rows], cluster[rows]))]
    own, is_matched = alleles.take(rows), np.zeros(count, bool)
    clusters = Clusters(
        offsets_of(np.bincount(cluster[rows], minlength=size)[is_searched]),
        haplotypes[is_searched],
        own.side.astype(np.int64),
        own.start,
        own.end,
        slot[rows],
        np.maximum(own.copies * haplotypes[cluster[rows]] // np.maximum(own.ploidy, 1), 1),
        np.bincount(primitives.allele, minlength=count)[rows],
        own.bases,
    )
    is_matched[rows], is_bounded[is_searched] = match_haplotypes(genome, clusters)

    qual = np.full(size, np.inf)
    calls = disputed[is_matched[disputed] & (alleles.side[disputed] == CALLS)]
    np.minimum.at(qual, cluster[calls], alleles.qual[calls])
    is_unsure = is_bounded[cluster] | extents.are_near(Extents(cuts, cuts))
    return _Search(is_matched, is_unsure, qual[cluster])


def _haplotypes(ploidy: Array, cluster: Array, clusters: int) -> Array:
    """For each cluster, a number that all its ploidies divide. One, if a genotype is unknown."""
    haplotypes = np.ones(clusters, np.int64)
    np.lcm.at(haplotypes, cluster, np.minimum(ploidy, MOST_HAPLOTYPES + 1))
    return np.maximum(haplotypes, 1)
