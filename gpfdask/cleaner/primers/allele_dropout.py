"""Finds the amplicons that may have been made from only one of a sample's copies.

A variant under a primer can keep its copy from being amplified. The amplicon's own reads cannot
show that, but a neighbour's can: they are heterozygous under the primer, or at a SNP for which the
amplicon has one allele. An amplicon whose own reads have two even alleles has both copies.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.primers.cuts import Side
from gpfdask.cleaner.primers.differences import (
    CLIP,
    GAP,
    LEAST_QUALITY,
    Differences,
    differences_of,
)
from gpfdask.cleaner.primers.ends import SLACK, Ends, aligned_rows, covering
from gpfdask.cleaner.primers.sites import GUESSED_LENGTH, NOWHERE, Primers
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.reads.genome import Genome, coordinate
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.reads.schema import Reads

LEAST_DEPTH = 8  # with fewer reads, an amplicon's calls are unsure anyway
LEAST_READS = 3  # of each allele
MIXED_SHARES = 0.2, 0.85  # of the reads that show a heterozygous variant
EVEN_SHARE = 0.3  # with less, the caller may take a copy's reads for those of another sample
STRAY_SHARE = 0.05
FLANK = 10  # bases at a read's ends, in which an indel may show as something else
LONGEST_TAIL = 24  # of a primer. A longer clip at a read's start is the other side of an indel
CLIP_REACH = 100  # how far from a clip the indel that caused it may take away a primer


class _Counts(NamedTuple):
    """For each of some variants, the reads that show it and those that could."""

    shown: Array
    depth: Array

    @property
    def is_mixed(self) -> Array:
        least, most = (share * self.depth for share in MIXED_SHARES)
        has_both = np.minimum(self.shown, self.depth - self.shown) >= LEAST_READS
        return has_both & (least <= self.shown) & (self.shown <= most)

    @property
    def is_even(self) -> Array:
        fewer = np.minimum(self.shown, self.depth - self.shown)
        return fewer >= np.maximum(EVEN_SHARE * self.depth, LEAST_READS)

    @property
    def is_pure(self) -> Array:
        fewer = np.minimum(self.shown, self.depth - self.shown)
        return (self.depth >= LEAST_DEPTH) & (fewer <= STRAY_SHARE * self.depth)


class _Evidence(NamedTuple):
    """What a sample's aligned reads show between their primers."""

    shown: Differences
    # The stretches in which a read can show a variant. One that runs backwards takes a base away.
    read: Array
    start: Array
    end: Array

    @staticmethod
    def of(
        reads: Reads,
        genome: Genome,
        sides: tuple[Side, Side],
        cuts: tuple[Array, Array],
        is_stray: Array,
    ) -> "_Evidence":
        """Reads of no amplicon count only by their clips, since many of them are poor."""
        (left, right), rows = sides, aligned_rows(reads)
        start = np.maximum(cuts[0], left.ends.read + FLANK)
        end = -np.maximum(cuts[1], right.ends.read + FLANK)
        end = np.where(is_stray, start, np.maximum(end, start))

        def inside(qualities: Array) -> Differences:
            rated = reads._replace(qual=reads.qual._replace(values=qualities))
            found = differences_of(rated, rows, genome)
            return found.take((start[found.read] <= found.low) & (found.low < end[found.read]))

        # A mismatch that is too poor to show a variant does not show the reference either.
        poor = inside((reads.qual.values < LEAST_QUALITY) * np.uint8(LEAST_QUALITY))
        poor = poor.take(poor.kind < GAP)
        shown = np.hstack([inside(reads.qual.values), _clips(left), _clips(right).mirrored()])
        stretches = np.hstack(
            [(np.arange(len(rows)), start, end), (poor.read, poor.high, poor.low)]
        )
        return _Evidence(Differences(*shown), *stretches)


def rows_at_risk(
    reads: Reads,
    genome: Genome,
    sides: tuple[Side, Side],
    cuts: tuple[Array, Array],
    scheme: tuple[Primers, Primers] | None,
    read_length: int,
) -> Array:
    """A sample's reads of the amplicons that may lack a copy. `cuts` are those of the `sides`."""
    amplicons, amplicon_of = _amplicons(*sides, scheme, read_length)
    shown, read, start, end = _Evidence.of(reads, genome, sides, cuts, amplicon_of < 0)
    variants, variant_of, counts = _distinct(np.array(shown[1:]))
    amplicon, variant = _pairs(amplicons, variants[0], counts >= LEAST_READS)
    (low, high, kind), edges = variants[:, variant], amplicons[:, amplicon]
    at = low + CLIP_REACH * (kind == CLIP)

    keys, readers = coordinate(amplicon_of[shown.read], variant_of), amplicon_of[read]
    own = _Counts(
        covering(keys, keys + 1, coordinate(amplicon, variant)),
        covering(_apart(readers, start), _apart(readers, end), _apart(amplicon, at)),
    )
    others = _Counts(counts[variant] - own.shown, covering(start, end, at) - own.depth)
    # A clipped read does not cover the place of its clip.
    others = others._replace(depth=others.depth + others.shown * (kind == CLIP))

    is_under = ((low < edges[1]) & (high > edges[0])) | ((low < edges[3]) & (high > edges[2]))
    is_suspect = others.is_mixed & (is_under | (own.is_pure & (kind < GAP)))
    has_both = own.is_even & (high - low <= FLANK)  # in a longer repeat, that may be stutter
    at_risk = np.setdiff1d(amplicon[is_suspect], amplicon[has_both])
    return aligned_rows(reads)[np.isin(amplicon_of, at_risk)]


def _apart(amplicon: Array, places: Array) -> Array:
    """Coordinates as if each amplicon lay on a contig of its own."""
    return coordinate(amplicon, places & 0xFFFFFFFF)


def _amplicons(
    left: Side, right: Side, scheme: tuple[Primers, Primers] | None, read_length: int
) -> tuple[Array, Array]:
    """The four edges of the amplicons' primers, in rows; and each read's amplicon, or -1."""
    if scheme:
        outer, inner = _listed(left.ends, right.ends, *scheme)
        far_outer, far_inner = _listed(right.ends, left.ends, *scheme[::-1])
    else:
        (outer, inner), (far_outer, far_inner) = _guessed(left), _guessed(right)
    has_primers = (inner != NOWHERE) & (far_inner != NOWHERE)
    # The halo does not hold both ends of a longer one.
    rows = np.flatnonzero(has_primers & (-far_outer - outer <= read_length + LONGEST_INDEL))
    edges, number, reads = _distinct(np.array([outer, inner, -far_inner, -far_outer])[:, rows])
    is_deep, amplicon_of = reads >= LEAST_DEPTH, np.full(len(inner), -1)
    amplicon_of[rows] = np.where(is_deep, np.cumsum(is_deep) - 1, -1)[number]
    return edges[:, is_deep], amplicon_of


def _listed(ends: Ends, far: Ends, primers: Primers, others: Primers) -> tuple[Array, Array]:
    """The edges of each read's primer on one side, though the read is trimmed or ends before it."""
    edge = np.where(ends.is_open, others.insert_end[others.at(far.molecule - 1)], ends.molecule)
    own = primers.at(edge - 1)
    return primers.outer[own], primers.inner[own]


def _guessed(side: Side) -> tuple[Array, Array]:
    """The same without a scheme, for the reads whose molecules end with a stack."""
    outer = side.inner - GUESSED_LENGTH
    return outer, np.where(side.ends.molecule <= outer + SLACK, side.inner, NOWHERE)


def _clips(side: Side) -> Differences:
    """Around the soft clips that are neither adapter nor a primer's tail."""
    ends = side.ends
    is_junction = (ends.soft_clip >= FLANK) & (ends.read >= side.inner + FLANK)
    if side.is_guessed:  # the reads that start at a junction make a stack, as if at a primer
        is_junction |= ends.is_start & (ends.soft_clip > LONGEST_TAIL)
    at = ends.read[rows := np.flatnonzero(is_junction)]
    return Differences(rows, at - CLIP_REACH, at + CLIP_REACH, np.full(len(rows), CLIP))


def _distinct(table: Array) -> tuple[Array, Array, Array]:
    """As `np.unique` of the columns, with the inverse and the counts, but many times faster."""
    order = np.lexsort(table[::-1])
    is_new = np.diff(table[:, order], prepend=NOWHERE).any(axis=0)
    numbers = np.empty_like(order)
    numbers[order] = np.cumsum(is_new) - 1
    return table[:, order[is_new]], numbers, np.bincount(numbers)


def _pairs(amplicons: Array, lows: Array, is_wanted: Array) -> tuple[Array, Array]:
    """Each amplicon with each wanted variant that can touch it, by their numbers."""
    wanted = np.flatnonzero(is_wanted)
    first, last = lows[wanted].searchsorted([amplicons[0] - LONGEST_INDEL, amplicons[3]])
    counts = np.maximum(last - first, 0)
    amplicon = np.arange(len(counts)).repeat(counts)
    return amplicon, wanted[np.arange(len(amplicon)) + (first - offsets_of(counts)[:-1])[amplicon]]
