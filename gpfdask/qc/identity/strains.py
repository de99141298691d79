"""Whether a haploid's reads are of two strains, and how far it is from the reference.

A haploid has one allele at each site. A second strain leaves another all along the genome, whereas
a repeat that the reference lacks leaves it at a few places. So regions are counted, not sites.
"""

from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.allele_counts import ALT, REF, AlleleCounter, is_sound
from gpfdask.caller.contamination.estimate import (
    FINE_SHARES,
    PRIOR_BASES,
    USUAL_ERROR,
    Contamination,
)
from gpfdask.caller.contamination.evidence import LEAST_DEPTH, MOST_DEPTH
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.reads.schema import Reads

REGION = 5000
FEWEST_REGIONS = 10  # an estimate needs reads on more
# Repeats are allowed to mix so many regions, and this share of all besides.
REPEATS, REPEATS_SHARE = 5, 0.1
FEWEST_READS = 3  # of a second allele
GOOD_QUALITY = 20
STEP = 100  # between the bases that show how much of the reference has reads
BY_CHANCE = 0.02 / (3 * REGION)  # that errors give an allele enough reads: in one region of 50
NOTICED = 0.1  # a strain is found if this share of its sites are, and it has two in a region
SHARES = FINE_SHARES[2::2]
DEPTHS, READS = np.indices((MOST_DEPTH + 1, MOST_DEPTH + 1))


class _Counter(AlleleCounter):
    @cached_property
    def own_alleles(self) -> Array:
        """A strain's reads have many of its alleles each, and must not be distrusted for that."""
        return self.candidates


@dataclass(frozen=True)
class Strains:
    """What one sample's reads show in a partition. It adds up."""

    sites: Array  # with a second allele on both strands, by depth and that allele's reads
    depths: Array  # how many regions have each depth at their first base
    errors: Array  # `AlleleCounter.errors`
    regions: dict[int, float]  # `_bearable_error` of each one's best site
    differences: Array  # `_differences`

    @staticmethod
    def of(reads: Reads, genome: Genome, owned: Array, haploid: CallingIntervals) -> "Strains":
        """`owned` masks the reads that no other partition counts."""
        plain = AlleleCounter(reads, genome)
        reads = _without_poor_bases(reads, genome, plain.candidates >> 2)
        counter = _Counter(reads, genome)
        snps = counter.candidates[haploid.locate(counter.candidates >> 2) >= 0]
        counts = counter.count(snps)[:, 0]
        depth, second = _scaled(counts)
        rows = np.flatnonzero(is_sound(counts) & (depth >= LEAST_DEPTH) & (second >= FEWEST_READS))
        rows = rows[_is_on_both_strands(reads, genome, snps[rows])]
        sites = np.zeros(DEPTHS.shape, np.int32)
        np.add.at(sites, (depth[rows], second[rows]), 1)
        errors = _bearable_error(depth[rows], second[rows]).tolist()
        regions = dict(sorted(zip(((snps[rows] >> 2) // REGION).tolist(), errors, strict=True)))
        depths, _ = _scaled(counter.count(_every(REGION, haploid) << 2)[:, 0])
        depths = np.bincount(depths[depths >= LEAST_DEPTH], minlength=MOST_DEPTH + 1)
        return Strains(sites, depths, counter.errors(owned), regions, _differences(plain, haploid))

    def __add__(self, other: "Strains") -> "Strains":
        regions = dict(sorted([*self.regions.items(), *other.regions.items()]))  # the best stays
        sites, depths = self.sites + other.sites, self.depths + other.depths
        differences = self.differences + other.differences
        return Strains(sites, depths, self.errors + other.errors, regions, differences)

    @property
    def divergence(self) -> float:
        """The share of the covered bases at which it has a SNP; NaN if they are few."""
        snps, covered = self.differences.tolist()
        return snps / covered if covered > FEWEST_REGIONS * REGION else np.nan

    @property
    def mixed_sites(self) -> int:
        return int(self.sites[self._is_mixed].sum())

    def estimate(self) -> Contamination | None:
        """The second strain's share. Without one, `high` is the share that would have shown."""
        if (covered := self.differences[1] / REGION) <= FEWEST_REGIONS:
            return None
        is_there = (self.depths > 0) | self.sites.any(axis=1)
        depth, second = np.nonzero(self._is_mixed & is_there[:, None])
        chances = _chances(depth, second)
        seen = chances @ (depth[:, None] == np.arange(MOST_DEPTH + 1))  # by share and depth
        mixed = sum(error >= self._error for error in self.regions.values())
        if mixed < REPEATS + REPEATS_SHARE * covered:
            noticed = SHARES[seen @ self.depths >= NOTICED * covered]
            return Contamination(0, 0, float(noticed[0].round(4)), 0) if len(noticed) else None
        logs = np.log(chances / seen[:, depth]) @ self.sites[depth, second]
        # Neighbouring sites share their reads, so each region counts as one.
        posterior = np.exp((logs - logs.max()) * mixed / self.mixed_sites).cumsum()
        shares = SHARES[posterior.searchsorted(posterior[-1] * np.array([0.5, 0.025, 0.975]))]
        share, low, high = shares.round(4).tolist()
        return Contamination(share, low, high, 1)

    @property
    def _error(self) -> float:
        """The rate of the likeliest wrong base."""
        bases, transversions, transitions = self.errors
        wrong = max(transversions / 2, transitions)
        return float((wrong + USUAL_ERROR * PRIOR_BASES) / (bases + PRIOR_BASES))

    @property
    def _is_mixed(self) -> Array:
        """By depth and reads of the second allele, whether errors cannot have made them."""
        is_site = (READS >= FEWEST_READS) & (2 * READS <= DEPTHS) & (DEPTHS >= LEAST_DEPTH)
        return is_site & (_bearable_error(DEPTHS.clip(1), READS.clip(1)) >= self._error)


def _every(step: int, intervals: CallingIntervals) -> Array:
    places = np.arange(intervals.start[0] // step * step, intervals.end[-1], step)
    return places[intervals.locate(places) >= 0]


def _differences(counter: AlleleCounter, intervals: CallingIntervals) -> Array:
    """How many of the bases with enough reads have a SNP, and about how many there are in all."""
    own = counter.own_alleles[intervals.locate(counter.own_alleles >> 2) >= 0]
    depths = (counter.count(x).sum(axis=(1, 2)) for x in (own, _every(STEP, intervals) << 2))
    return np.array([np.sum(depth >= LEAST_DEPTH) for depth in depths]) * (1, STEP)


def _without_poor_bases(reads: Reads, genome: Genome, places: Array) -> Reads:
    """Put N for a poor base that is a mismatch, or lies at one of the places, whichever its allele.

    In GC-rich genomes such errors recur at the same sites, and on both strands.
    """
    operations, lengths = reads.cigar.values & 15, (reads.cigar.values >> 4).astype(np.int64)
    is_aligned = np.isin(operations, (cigar.MATCH, cigar.EQUAL, cigar.DIFFERENT))
    on_read, on_reference = (
        offsets_of(lengths * (is_aligned | np.isin(operations, others)))
        for others in ((cigar.INSERTION, cigar.SOFT_CLIP), (cigar.DELETION, cigar.SKIP))
    )
    poor = np.flatnonzero(reads.qual.values < GOOD_QUALITY)
    read = reads.qual.offsets.searchsorted(poor, "right") - 1
    is_placed = (reads.flag[read] & flags.UNMAPPED == 0) & (reads.cigar.lengths[read] > 0)
    poor, read = poor[is_placed], read[is_placed]
    offset, first = poor - reads.qual.offsets[read], reads.cigar.offsets[read]
    element = on_read.searchsorted(on_read[first] + offset, "right") - 1
    place = genome.starts[reads.contig[read]] + reads.pos[read] + offset
    shifts = on_reference - on_read
    place += shifts[element] - shifts[first]
    at, place = (x[is_aligned[element]] for x in (reads.seq.offsets[read] + offset, place))
    is_doubted = reads.seq.values[at] != genome.bases[place]
    is_doubted |= np.isin(place, places)
    letters = reads.seq.values.copy()
    letters[at[is_doubted]] = ord("N")
    return reads._replace(seq=reads.seq._replace(values=letters))


def _scaled(counts: Array) -> tuple[Array, Array]:
    """The depth, up to MOST_DEPTH, and the rarer allele's part of it."""
    alleles = counts[:, [REF, ALT]].astype(np.int64)
    depth = alleles.sum(axis=1)
    scaled = np.minimum(depth, MOST_DEPTH)
    return scaled, (alleles.min(axis=1) * scaled + depth // 2) // depth.clip(1)


def _is_on_both_strands(reads: Reads, genome: Genome, snps: Array) -> Array:
    """Whether both alleles are. Mates count apart here, or their overlap would have one strand."""
    if not len(snps):
        return np.zeros(0, bool)
    singles = _Counter(reads._replace(flag=reads.flag ^ reads.flag & flags.PAIRED), genome)
    counts = singles.count(snps, reads.flag & flags.REVERSE != 0, 2)
    return counts[..., [REF, ALT]].min(axis=(1, 2)) > 0


def _bearable_error(depth: Array, second: Array) -> Array:
    """The highest mean rate of errors that does not explain a second allele's reads.

    Rates differ among sites by as much as their mean, which makes the wrong reads geometric.
    """
    ratio = BY_CHANCE ** (1 / second)
    return ratio / (1 - ratio) / depth


def _chances(depth: Array, second: Array) -> Array:
    """For each of SHARES, that a strain's site has so many reads of its rarer allele."""
    first, share = depth - second, SHARES[:, None]
    factorials = np.r_[0, np.log(np.arange(1, MOST_DEPTH + 1)).cumsum()]
    orders = np.exp(factorials[depth] - factorials[first] - factorials[second])
    either = share**second * (1 - share) ** first + share**first * (1 - share) ** second
    on_both_strands = 1 - 0.5 ** (second - 1)
    return orders * either / (1 + (first == second)) * on_both_strands
