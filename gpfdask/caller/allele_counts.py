"""Counts the reads for REF and ALT at SNPs, straight from the alignments.

Base qualities are not looked at, so the counts are the same before and after recalibration. A base
is trusted by its company instead: errors, and reads from elsewhere, come with other mismatches.

A SNP is one number: its place in `Genome.bases` << 2 | the code of ALT.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gpfdask.jit import kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE, Genome
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import Reads

REF, ALT, UNCLEAR = range(3)
SURE_MAPQ = 30
LONGEST_SPAN = 600
EDGE = 6  # nearer to a read's end, an aligner would clip ALT and keep REF
NEAR = 8  # bases around a SNP in which a read must match the reference
MOST_STRAY_MISMATCHES = 3  # in a read, that are not the sample's own alleles
OWN_SHARE = 0.25  # of the reads, from which an allele is taken for the sample's own
LEAST_READS, LEAST_SHARE = 2, 0.01  # of an ALT that is worth counting
MOST_UNCLEAR = 0.3  # of the reads at a sound site
STACKED = 30  # with so many duplicates for each other read, they are an amplicon's, and count
UNUSED = flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL


class Flaws(NamedTuple):
    """Where each read leaves the reference, in order."""

    offsets: Array
    place: Array
    base: Array  # its code; OTHER_BASE for N, a gap or a clip


class Windows(NamedTuple):
    """Where each read's bases count: not at its ends, nor where its mate's do."""

    first: Array  # places
    last: Array
    is_duplicate: Array
    is_clear: Array  # surely placed, and with few stray mismatches


@dataclass
class AlleleCounter:
    """One sample's reads, compared with the reference."""

    reads: Reads
    genome: Genome

    def __post_init__(self) -> None:
        reads, spans = self.reads, cigar.reference_lengths(self.reads.cigar)
        is_used = (reads.flag & UNUSED == 0) & (reads.seq.lengths > 0)
        self.rows = rows = np.flatnonzero(is_used & (spans > 2 * EDGE) & (spans <= LONGEST_SPAN))
        self._start = self.genome.starts[reads.contig[rows]] + reads.pos[rows]
        self._end = self._start + spans[rows]
        self._is_duplicate = reads.flag[rows] & flags.DUPLICATE != 0

    @property
    def candidates(self) -> Array:
        """The SNPs that more reads show than single errors would, in order."""
        snps, reads, depth = self._recurrent
        return snps[reads >= LEAST_SHARE * depth]

    @cached_property
    def own_alleles(self) -> Array:
        """The SNPs that so many reads show that the sample seems to carry them, in order."""
        snps, reads, depth = self._recurrent
        return snps[reads >= OWN_SHARE * depth]

    def count(self, snps: Array, groups: Array | None = None, group_count: int = 1) -> Array:
        """Molecules by SNP, group and REF, ALT or UNCLEAR. `groups` has one for each read."""
        counts, places = np.zeros((len(snps), group_count, 3), np.int32), snps >> 2
        others, duplicates = self._depths(places)
        firsts = places.searchsorted(self._windows.first)
        own = np.zeros_like(firsts) if groups is None else groups[self.rows].astype(np.int64)
        is_stacked = duplicates >= STACKED * others
        _count(counts, snps, is_stacked, self._windows, self._flaws, firsts, own)
        return counts

    def errors(self, is_counted: Array) -> Array:
        """Some reads' bases that would count at a site, and the transversions and transitions.

        A match and an error must pass the same test: no other flaw nearby, and few other strays.
        """
        (offsets, place, base), (first, last, is_duplicate, is_clear) = self._flaws, self._windows
        is_counted = is_counted[self.rows] & ~is_duplicate
        read = np.repeat(np.arange(len(first)), np.diff(offsets))
        steps = np.full(len(place) + 1, LONGEST_SPAN)  # to each flaw from the one before
        steps[1:-1] = np.where(np.diff(read) > 0, LONGEST_SPAN, np.diff(place))
        is_tested = is_counted & self._is_placed & (self._strays <= MOST_STRAY_MISMATCHES + 1)
        is_error = self._is_stray & (np.minimum(steps[:-1], steps[1:]) > NEAR) & is_tested[read]
        is_error &= (first[read] <= place) & (place < last[read])
        kinds = is_transition(place[is_error] << 2 | base[is_error], self.genome)
        # The bases near each flaw, but for those that are also near the one before.
        end = place + NEAR + 1
        start = np.maximum(end - np.minimum(steps[:-1], 2 * NEAR + 1), first[read])
        near_flaws = (np.minimum(end, last[read]) - start).clip(0)
        is_counted &= is_clear
        matches = (last - first).clip(0)[is_counted].sum() - near_flaws[is_counted[read]].sum()
        return np.r_[matches + len(kinds), np.bincount(kinds, minlength=2)]

    @cached_property
    def _flaws(self) -> Flaws:
        reads = self.reads
        return _find_flaws(self.rows, self._start, reads.cigar, reads.seq, self.genome.bases)

    @cached_property
    def _edges(self) -> list[tuple[Array, Array]]:
        kinds = ~self._is_duplicate, self._is_duplicate
        in_order = partial(np.sort, kind="stable")  # quick, since they nearly are
        return [(in_order(self._start[kind]), in_order(self._end[kind])) for kind in kinds]

    def _depths(self, places: Array) -> list[Array]:
        """Of the reads that are no duplicates, and of those that are."""
        return [
            starts.searchsorted(places, "right") - ends.searchsorted(places, "right")
            for starts, ends in self._edges
        ]

    @cached_property
    def _recurrent(self) -> tuple[Array, Array, Array]:
        """The mismatches that several reads share: SNPs, their reads, and the depth there."""
        offsets, place, base = self._flaws
        is_copy = np.repeat(self._is_duplicate, np.diff(offsets))
        keys = np.sort((place << 3 | base << 1 | is_copy)[base != OTHER_BASE])
        snps = np.unique(keys[1:][keys[1:] >> 1 == keys[:-1] >> 1] >> 1)
        first, copies, last = (keys.searchsorted(2 * snps + step) for step in range(3))
        others, duplicates = self._depths(snps >> 2)
        is_stacked = duplicates >= STACKED * others
        reads = np.where(is_stacked, last, copies) - first
        enough = reads >= LEAST_READS
        return snps[enough], reads[enough], (others + is_stacked * duplicates)[enough]

    @cached_property
    def _is_stray(self) -> Array:
        """Which flaws are mismatches, and not at the sample's own alleles."""
        _, place, base = self._flaws
        own = np.r_[self.own_alleles >> 2, len(self.genome.bases) + 1]
        return (base != OTHER_BASE) & (own[own.searchsorted(place)] != place)

    @cached_property
    def _strays(self) -> Array:
        """How many stray mismatches each read has."""
        return np.diff(np.r_[0, np.cumsum(self._is_stray)][self._flaws.offsets])

    @cached_property
    def _has_mate(self) -> Array:
        return self.reads.flag[self.rows] & (flags.PAIRED | flags.MATE_UNMAPPED) == flags.PAIRED

    @cached_property
    def _is_placed(self) -> Array:
        """Which reads are surely placed, and have no mate on another contig."""
        reads, rows = self.reads, self.rows
        is_apart = self._has_mate & (reads.mate_contig[rows] != reads.contig[rows])
        return (reads.mapq[rows] >= SURE_MAPQ) & ~is_apart

    @cached_property
    def _windows(self) -> Windows:
        reads, rows = self.reads, self.rows
        flag, distance = reads.flag[rows], reads.mate_pos[rows] - reads.pos[rows]
        is_left = self._has_mate & (reads.mate_contig[rows] == reads.contig[rows])
        is_left &= flag & (flags.REVERSE | flags.MATE_REVERSE) == flags.MATE_REVERSE
        is_left &= distance > self._start - self._end
        last = self._end - EDGE
        last = np.where(is_left, np.minimum(last, self._start + distance + EDGE), last)
        is_clear = self._is_placed & (self._strays <= MOST_STRAY_MISMATCHES)
        return Windows(self._start + EDGE, last, self._is_duplicate, is_clear)


def is_sound(counts: Array) -> Array:
    """Which sites have few unclear reads. The last axis is REF, ALT and UNCLEAR."""
    return counts[..., UNCLEAR] <= MOST_UNCLEAR * counts.sum(axis=-1)


def is_transition(snps: Array, genome: Genome) -> Array:
    """In the order ACGT, a transition is two steps on."""
    return BASE_CODES[genome.bases[snps >> 2]] ^ snps & 3 == 2


@kernel
def _find_flaws(rows: Array, starts: Array, cigars: Ragged, seqs: Ragged, bases: Array) -> Flaws:
    # Few of its pages are ever touched.
    found = np.empty(len(seqs.values) + len(cigars.values) + len(rows) * LONGEST_SPAN // NEAR, "i8")
    offsets, count = np.zeros(len(rows) + 1, np.int64), 0
    for read in range(len(rows)):
        seq, place, offset = row(seqs, rows[read]), starts[read], 0
        for element in row(cigars, rows[read]):
            operation, length = cigar.split(element)
            if cigar.is_aligned(operation):
                own, reference = seq[offset : offset + length], bases[place : place + length]
                differences = np.uint8(0)
                for at in range(len(reference)):  # in vectors; most reads stop here
                    differences = np.uint8(differences | own[at] ^ reference[at])
                for at in range(len(reference) if differences else 0):
                    if own[at] != reference[at]:
                        is_known = BASE_CODES[reference[at]] != OTHER_BASE
                        base = BASE_CODES[own[at]] if is_known else OTHER_BASE
                        found[count], count = (place + at) << 3 | base, count + 1
            elif length:  # a deletion is marked all along
                for at in range(0, length * cigar.uses_reference(operation) + 1, NEAR):
                    found[count], count = (place + at) << 3 | OTHER_BASE, count + 1
            place += length * cigar.uses_reference(operation)
            offset += length * cigar.uses_read(operation)
        offsets[read + 1] = count
    return Flaws(offsets, found[:count] >> 3, found[:count] & 7)


@kernel
def _count(
    counts: Array,
    snps: Array,
    is_stacked: Array,
    windows: Windows,
    flaws: Flaws,
    firsts: Array,
    groups: Array,
) -> None:
    """`firsts` has the first SNP in or after each read's window."""
    for read in range(len(firsts)):
        for snp in range(firsts[read], len(snps)):
            place = snps[snp] >> 2
            if place >= windows.last[read]:
                break
            kind = REF if windows.is_clear[read] else UNCLEAR
            for flaw in range(flaws.offsets[read], flaws.offsets[read + 1]):
                distance = abs(flaws.place[flaw] - place)
                if distance <= NEAR:
                    is_alt = distance == 0 and flaws.base[flaw] == snps[snp] & 3
                    kind = max(kind, ALT if is_alt else UNCLEAR)
            counts[snp, groups[read], kind] += is_stacked[snp] or not windows.is_duplicate[read]
