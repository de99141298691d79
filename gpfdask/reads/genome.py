"""The reference and its known sites, as kernels see them."""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper
from gpfdask.reads.ragged import Array, Ragged

GRID = 1000  # state that runs along a contig restarts at its multiples, where partitions may end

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


class Sites(NamedTuple):
    """Known variant sites: VCF records, by contig and start. They may overlap."""

    contig: Array
    start: Array
    end: Array
    ref: Ragged
    alt: Ragged  # VCF's text, with its commas
    id: Ragged

    @staticmethod
    def empty() -> "Sites":
        nowhere, nothing = np.empty(0, np.int64), Ragged.of([])
        return Sites(nowhere, nowhere, nowhere, nothing, nothing, nothing)


def coordinate(contig: Array, pos: Array) -> Array:
    """One number that sorts as (contig, position) does."""
    return (contig.astype(np.int64) << 32) + pos


@helper
def contig_bases(genome: Genome, contig: int) -> Array:
    return genome.bases[genome.starts[contig] : genome.starts[contig] + genome.lengths[contig]]
