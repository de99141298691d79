"""What one partition's reads say about contamination: a histogram of sites, which adds up."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpfdask.caller import allele_counts
from gpfdask.caller.allele_counts import ALT, LEAST_READS, OWN_SHARE, REF, AlleleCounter
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.reads import flags
from gpfdask.reads.genome import BASE_CODES, GRID, OTHER_BASE, Genome, Sites, Spans
from gpfdask.reads.ragged import Array

LEAST_DEPTH, MOST_DEPTH = 8, 100  # deeper sites are scaled down
# The kinds of site. One that is novel is seen only if two reads have its ALT; the others always.
# ONE_STRAND is a novel site with a faint ALT that only one strand has, as most errors' sites are.
ONE_STRAND, NOVEL, KNOWN, FIRST_BIN = range(4)
FREQUENCY_BINS = np.array([0.02, 0.06, 0.15, 0.3, 0.5, 0.7, 0.85, 1])
KINDS = FIRST_BIN + len(FREQUENCY_BINS) - 1
SHAPE = KINDS, 2, MOST_DEPTH + 1, MOST_DEPTH + 1  # kind, transition or not, depth, reads of ALT
MOST_KNOWN = 20  # in a cell of the grid. A denser catalogue is mostly of rare alleles
# A paralog differs every few dozen bases, and another individual every thousand.
CROWD, CROWD_WIDTH = 4, 300
MINOR_SHARES = (0.03, 0.3)


class KnownSnps(NamedTuple):
    """The known sites that say where another individual is likely to differ."""

    snps: Array
    kinds: Array


@dataclass(frozen=True)
class Evidence:
    cells: Array  # flat, in SHAPE
    sites: Array  # in each cell
    errors: Array  # `AlleleCounter.errors`

    @staticmethod
    def of(counter: AlleleCounter, owned: Array, spans: Spans, known: KnownSnps) -> "Evidence":
        """From the sites in some spans. `owned` masks the reads that no other partition counts."""
        genome = counter.genome
        snps = np.union1d(counter.candidates, known.snps)
        kinds = np.full(len(snps), NOVEL)
        kinds[snps.searchsorted(known.snps)] = known.kinds
        by_strand = counter.count(snps, counter.reads.flag & flags.REVERSE != 0, 2)
        depth, alts = _scaled(counts := by_strand.sum(axis=1), snps)
        is_one_sided = (by_strand[..., ALT].min(axis=1) == 0) & (alts < OWN_SHARE * depth)
        kinds[(kinds == NOVEL) & is_one_sided] = ONE_STRAND
        is_used = (depth >= LEAST_DEPTH) & ((kinds >= KNOWN) | (alts >= LEAST_READS))
        is_used &= allele_counts.is_sound(counts) & ~_is_crowded(snps >> 2, depth, alts)
        is_used &= CallingIntervals.of(spans, genome).locate(snps >> 2) >= 0
        cells = np.ravel_multi_index(
            (kinds, allele_counts.is_transition(snps, genome), depth, alts), SHAPE
        )
        return Evidence(*np.unique(cells[is_used], return_counts=True), counter.errors(owned))

    def __add__(self, other: "Evidence") -> "Evidence":
        cells, rows = np.unique(np.r_[self.cells, other.cells], return_inverse=True)
        sites = np.bincount(rows, np.r_[self.sites, other.sites], len(cells)).astype(np.int64)
        return Evidence(cells, sites, self.errors + other.errors)


def reach(longest_span: int) -> int:
    """A site depends on its neighbours, they on their reads, and those on the alleles in them."""
    return CROWD_WIDTH + 2 * min(longest_span, allele_counts.LONGEST_SPAN)


def known_snps(known: Sites, genome: Genome) -> KnownSnps:
    rows = np.flatnonzero((known.ref.lengths == 1) & (known.alt.lengths > 0))
    first, length = known.alt.offsets[rows], known.alt.lengths[rows]
    is_single = (length == 1) | (known.alt.values[first + (length > 1)] == ord(","))
    rows, letters = rows[is_single], known.alt.values[first[is_single]]
    origin, frequency = genome.starts[known.contig[rows]], known.frequency[rows]
    places = origin + known.start[rows]
    ref = BASE_CODES[genome.bases[places]]
    alt = np.where(letters == ord("."), ref ^ 2, BASE_CODES[letters])  # most SNPs are transitions
    cells = origin + known.start[rows] // GRID * GRID
    _, cell, neighbours = np.unique(cells, return_inverse=True, return_counts=True)
    is_common = frequency >= FREQUENCY_BINS[0]
    is_used = is_common | (np.isnan(frequency) & (neighbours[cell] <= MOST_KNOWN))
    is_used &= (ref < OTHER_BASE) & (alt < OTHER_BASE) & (alt != ref)
    kinds = np.where(is_common, FIRST_BIN + FREQUENCY_BINS[1:-1].searchsorted(frequency), KNOWN)
    keys = np.unique(((places << 2 | alt) * KINDS + kinds)[is_used])
    is_last = np.diff(keys // KINDS, append=-1) != 0  # a SNP may be listed twice
    return KnownSnps(*np.divmod(keys[is_last], KINDS))


def _scaled(counts: Array, snps: Array) -> tuple[Array, Array]:
    """The depth and the reads of ALT. The place decides how they round, so that is fair to both."""
    depth = counts[:, REF].astype(np.int64) + counts[:, ALT]
    scaled = np.minimum(depth, MOST_DEPTH)
    whole = np.maximum(depth, 1)
    return scaled, (counts[:, ALT] * scaled + (snps >> 2) * 7919 % whole) // whole


def _is_crowded(places: Array, depth: Array, alts: Array) -> Array:
    """Which sites have several others nearby at which a few reads dissent."""
    minor, (low, high) = np.minimum(alts, depth - alts), MINOR_SHARES
    is_odd = (minor > LEAST_READS) & (minor >= low * depth) & (minor < high * depth)
    odd = places[is_odd]
    near = odd.searchsorted(places + CROWD_WIDTH, "right") - odd.searchsorted(places - CROWD_WIDTH)
    return near - is_odd >= CROWD
