"""The reference and its known sites, as kernels see them."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper
from gpfdask.reads.ragged import Array, Ragged

GRID = 1000  # state that runs along a contig restarts at its multiples

OTHER_BASE = 4
BASE_LETTERS = np.frombuffer(b"ACGTN", np.uint8)
BASE_CODES = np.full(256, OTHER_BASE, np.uint8)
BASE_CODES[BASE_LETTERS] = np.arange(5)
COMPLEMENT = np.frombuffer(bytes.maketrans(b"ACGTMRWSYKVHDB", b"TGCAKYWSRMBDHV"), np.uint8)


class Genome(NamedTuple):
    """All contigs as upper-case letters, in one read-only array that is mapped from disk."""

    bases: Array
    starts: Array  # of each contig in `bases`; int64
    lengths: Array  # int64

    @staticmethod
    def of(*contigs: str) -> "Genome":
        lengths = np.array([len(contig) for contig in contigs], np.int64)
        bases = np.frombuffer("".join(contigs).encode(), np.uint8)
        return Genome(bases, np.cumsum(lengths) - lengths, lengths)


class Spans(NamedTuple):
    """Half-open stretches of the genome, from 0, in order. All three arrays are int64."""

    contig: Array
    start: Array
    end: Array

    def contain(self, contig: Array, pos: Array) -> Array:
        """Which positions lie in one of the spans, which must not overlap."""
        starts, ends = coordinate(self.contig, self.start), coordinate(self.contig, self.end)
        places = coordinate(contig, pos)
        return np.searchsorted(starts, places, "right") > np.searchsorted(ends, places, "right")

    def merged(self) -> "Spans":
        """In order, with those that overlap or touch joined, and the empty ones dropped."""
        rows = np.flatnonzero(self.start < self.end)
        starts, ends = (np.sort(coordinate(self.contig, edge)[rows]) for edge in self[1:])
        is_first = np.r_[True, starts[1:] > ends[:-1]][: len(rows)]
        return _from_coordinates(starts[is_first], ends[np.roll(is_first, -1)])

    def intersection(self, other: "Spans") -> "Spans":
        """Of two sets that are each in order, and do not overlap themselves."""
        starts = np.sort(np.concatenate([coordinate(s.contig, s.start) for s in (self, other)]))
        ends = np.sort(np.concatenate([coordinate(s.contig, s.end) for s in (self, other)]))
        both = starts[1:] < ends[:-1]
        return _from_coordinates(starts[1:][both], ends[:-1][both])


def _from_coordinates(starts: Array, ends: Array) -> Spans:
    return Spans(starts >> 32, starts & 0xFFFFFFFF, ends & 0xFFFFFFFF)


class Sites(NamedTuple):
    """Known variant sites: VCF records, by contig and start. They may overlap."""

    contig: Array
    start: Array
    end: Array
    ref: Ragged
    alt: Ragged  # VCF's text, with its commas
    id: Ragged
    frequency: Array  # of the first ALT in a population, or NaN; float32

    @staticmethod
    def empty() -> "Sites":
        nowhere, nothing = np.empty(0, np.int64), Ragged.of([])
        return Sites(nowhere, nowhere, nowhere, nothing, nothing, nothing, np.empty(0, np.float32))


def coordinate(contig: Array, pos: Array) -> Array:
    """One number that sorts as (contig, position) does."""
    return (contig.astype(np.int64) << 32) + pos


@helper
def contig_bases(genome: Genome, contig: int) -> Array:
    return genome.bases[genome.starts[contig] : genome.starts[contig] + genome.lengths[contig]]
