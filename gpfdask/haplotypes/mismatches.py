"""One sample's mismatches, molecule by molecule, and the depths to hold them against.

A molecule's *orientation* tells which strand of the DNA it was copied from: 0 if its first read
is forward (F1R2), else 1. Damage changes one strand only, so it shows in one orientation.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from propcache.api import cached_property

from gpfdask.haplotypes.pile import Pile
from gpfdask.jit import helper, kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array, row
from gpfdask.reads.schema import Reads

GOOD_QUALITY = 20
OWN_SHARE = 0.25  # of the molecules, from which a base is taken for the sample's own


class Mismatches(NamedTuple):
    read: Array  # among the sample's reads
    snp: Array  # place << 2 | the code of the base
    quality: Array

    @staticmethod
    def of(pile: Pile, sample: int, bases: Array) -> "Mismatches":
        """Those in the usable bases of one sample's alignments, but for Ns."""
        read, packed = _mismatches(pile, sample, bases)
        return Mismatches(read.astype(np.int64), packed >> 8, packed & 255)

    def take(self, chosen: Array | slice) -> "Mismatches":
        return Mismatches._make(column[chosen] for column in self)


class Depths(NamedTuple):
    """The sorted starts and ends of some stretches."""

    starts: Array
    ends: Array

    @staticmethod
    def of(starts: Array, ends: Array) -> "Depths":
        return Depths(np.sort(starts, kind="stable"), np.sort(ends, kind="stable"))

    def at(self, places: Array | int) -> Array:
        begun, ended = (edges.searchsorted(places, "right") for edges in self)
        return np.asarray(begun - ended)


def orientations(reads: Reads, pile: Pile) -> Array:
    """The orientation of each read of a pile that was made of these reads."""
    is_second = reads.flag[pile.reads["row"]] & flags.SECOND != 0
    return (pile.reads["is_reverse"] ^ is_second).astype(np.int64)


@dataclass
class Molecules:
    """One sample's reads in a pile, of which the second mate counts only beyond the first."""

    pile: Pile
    sample: int
    bases: Array  # of the genome
    orientation: Array  # by read of the whole pile

    def __post_init__(self) -> None:
        self.reads = reads = self.pile.of_sample(self.sample)
        self.orientation = self.orientation[self.pile.bounds[self.sample] :][: len(reads)]
        self.start = np.maximum(reads["start"], reads["first"])
        self.end = np.minimum(reads["end"], reads["last"])
        order = np.argsort(reads["template"], kind="stable")
        is_pair = np.diff(reads["template"][order]) == 0
        left, right = order[:-1][is_pair], order[1:][is_pair]
        self.start[right] = np.maximum(self.start[right], self.end[left])
        self.end = np.maximum(self.start, self.end)

    @cached_property
    def of_reads(self) -> Mismatches:
        """The mismatches of both mates."""
        return Mismatches.of(self.pile, self.sample, self.bases)

    @cached_property
    def mismatches(self) -> Mismatches:
        return self.of_reads.take(self.of_reads.snp >> 2 >= self.start[self.of_reads.read])

    @cached_property
    def depths(self) -> Depths:
        return Depths.of(self.start, self.end)

    @cached_property
    def counted(self) -> tuple[Array, Array, Array]:
        """The SNPs in order, the molecules that show each in a good base, and the depths there."""
        good = self.mismatches.snp[self.mismatches.quality >= GOOD_QUALITY]
        snps, counts = np.unique(good, return_counts=True)
        return snps, counts, self.depths.at(snps >> 2)

    @cached_property
    def strays(self) -> Mismatches:
        """The mismatches in good bases that are not the sample's own alleles, by read."""
        snps, counts, depths = self.counted
        good = self.of_reads.take(self.of_reads.quality >= GOOD_QUALITY)
        return good.take(~np.isin(good.snp, snps[counts >= OWN_SHARE * depths]))


@kernel
def _mismatches(pile: Pile, sample: int, bases: Array) -> tuple[Array, Array]:
    """The read of each mismatch, and its SNP << 8 | its quality."""
    most, count = len(pile.seq.values), 0  # few of the pages are ever touched
    reads, found = np.empty(most, np.int32), np.empty(most, np.int64)
    for index in range(pile.bounds[sample], pile.bounds[sample + 1]):
        read, earlier = pile.reads[index], count
        seq, qual = row(pile.seq, read.row), row(pile.qual, read.row)
        place, offset = read.start, 0
        for element in row(pile.cigar, read.row):
            operation, length = cigar.split(element)
            low, high = max(offset, read.low), min(offset + length, read.high)
            if cigar.is_aligned(operation) and low < high:
                first = place + low - offset
                block = seq[low:high], qual[low:high], bases[first : first + high - low]
                count += _compare(found[count:], block, first)
            place += length * cigar.uses_reference(operation)
            offset += length * cigar.uses_read(operation)
        for at in range(earlier, count):
            reads[at] = index - pile.bounds[sample]
    return reads[:count], found[:count]


@helper
def _compare(found: Array, block: tuple[Array, Array, Array], place: int) -> int:
    seq, qual, reference = block
    differences = np.uint8(0)
    for at in range(len(seq)):  # in vectors; most reads stop here
        differences |= seq[at] ^ reference[at]
    count = 0
    for at in range(len(seq) if differences else 0):
        if seq[at] != reference[at]:
            base = np.int64(BASE_CODES[seq[at]])
            found[count] = (place + at) << 10 | base << 8 | qual[at]
            count += base != OTHER_BASE and BASE_CODES[reference[at]] != OTHER_BASE
    return count
