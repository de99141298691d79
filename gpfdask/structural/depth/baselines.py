"""Which stretches of a reference should have the same depth, copy for copy.

Chromosomes share one baseline, so that a whole one can be lost or gained. A sex chromosome, a
plasmid or a scaffold has its own. Organelles, decoys and alternate loci are not judged at all.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from gpfdask.formats import human
from gpfdask.formats.chromosome_kinds import NOT_PRIMARY, PLASTID, plain_names, sex_chromosomes
from gpfdask.formats.header import Contigs
from gpfdask.haplotypes.circles import MITOCHONDRION
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.structural.depth.counting import middles

SHARED, UNJUDGED = 0, -1  # any other baseline is that of one contig

NUMBERED = re.compile(r"(chr(omosome)?_?)?(\d+[a-z]{0,2}|[IVX]+)", re.IGNORECASE)
NO_CHROMOSOME = re.compile(r"plasmid|scaffold|contig|^(NODE|[cu]tg|ptg)|^p[A-Z]", re.IGNORECASE)
# A contig can be a chromosome from the first length on, if it is also this share of the longest.
SHORTEST, SHARE_OF_THE_LONGEST, LONG_ENOUGH = 100_000, 0.1, 5_000_000


class Ploidy(Protocol):
    """A sample's normal number of copies along the genome, as a step function."""

    @property
    def starts(self) -> Sequence[int]: ...  # coordinates

    @property
    def copies(self) -> Sequence[int]: ...


def ploidy_of(spans: Spans, ploidy: Ploidy) -> Array:
    """The ploidy in the middle of each span."""
    steps = np.searchsorted(ploidy.starts, coordinate(spans.contig, middles(spans)), "right") - 1
    return np.array(ploidy.copies, np.uint8)[steps]


class Baselines(NamedTuple):
    by_contig: Array
    is_sex_chromosome: Array
    pseudo_autosomal: Spans  # of a human X, which go with the autosomes

    @staticmethod
    def of(contigs: Contigs, ploidy: Ploidy) -> "Baselines":
        lengths, numbers = contigs.lengths, np.arange(len(contigs.names))
        names = plain_names(contigs)

        def named(pattern: re.Pattern[str]) -> Array:
            return np.array([bool(pattern.fullmatch(name)) for name in names], bool)

        is_sex, is_other = sex_chromosomes(contigs) != "", named(NOT_PRIMARY)
        shared = np.empty((3, 0), np.int64)
        if found := human.recognize(contigs):
            shared = np.array([(found.x, *stretch) for stretch in found.assembly.x_par]).T
        least = np.clip(SHARE_OF_THE_LONGEST * lengths.max(initial=0), SHORTEST, LONG_ENOUGH)
        # Among the nameless replicons of a haploid, a large plasmid cannot be told from the rest.
        is_haploid = ploidy_of(Spans(numbers, 0 * lengths, lengths), ploidy) == 1
        is_chromosome = (lengths >= least) & (named(NUMBERED) | ~is_haploid) & ~is_sex & ~is_other
        is_chromosome &= np.array([not NO_CHROMOSOME.search(name) for name in names], bool)
        by_contig = np.where(is_chromosome, SHARED, numbers + 1).astype(np.int32)
        by_contig[is_other & is_chromosome.any()] = UNJUDGED
        by_contig[named(MITOCHONDRION) | named(PLASTID)] = UNJUDGED
        return Baselines(by_contig, is_sex, Spans(*shared))

    def at(self, spans: Spans) -> Array:
        is_shared = self.pseudo_autosomal.contain(spans.contig, middles(spans))
        return np.where(is_shared, SHARED, self.by_contig[spans.contig])
