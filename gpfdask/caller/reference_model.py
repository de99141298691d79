"""The reference confidence of one partition, from which gVCFs and the callable regions are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpfdask.caller.calling import Sample
from gpfdask.caller.confidence import Blocks, Context, blocks_in
from gpfdask.caller.footprints import LONGEST_FOOTPRINT, footprints, ref_spans
from gpfdask.caller.genotypes import genotype_count
from gpfdask.caller.sites import Site
from gpfdask.caller.spans import chosen, grid_in, widened, without
from gpfdask.caller.tandem_repeats import repeats_near
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.haplotypes.pile import LEAST_MAPQ, LONGEST_SPAN, UNUSED, Pile
from gpfdask.jit import kernel
from gpfdask.reads import cigar, flags
from gpfdask.reads.adapter import FAR
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads
from gpfdask.reads.stacks import is_counted

SURE = 20  # GQ
EXPLAINED = 25  # bases around a variant, in which it accounts for gaps and clips
# How far from a position the POS of a site can be, that explains reads in the same repeat.
SITES_AFTER = MAX_READ_LENGTH + EXPLAINED
SITES_BEFORE = SITES_AFTER + LONGEST_FOOTPRINT


@dataclass
class ReferenceModel:
    reads: Reads
    sample_of: Array  # by read
    samples: Sequence[Sample]
    pile: Pile
    genome: Genome
    sites: Sequence[Site]  # all that were called

    @cached_property
    def qualities(self) -> Array:
        """GQ by site and sample; -1 where the ploidy is 0."""
        rows = [_qualities(site.pl, site.ploidy, len(site.alleles)) for site in self.sites]
        return np.array(rows, np.int64).reshape(-1, len(self.samples))

    def blocks(self, sample: int, spans: Spans) -> tuple[Spans, Blocks, Array]:
        """Blocks on what the sites leave of the spans, with the span and the ploidy of each."""
        free = without(spans, self._taken)
        pieces, copies = self.samples[sample].ploidy.pieces(free, grid_in(free))
        pieces, copies = chosen(pieces, copies > 0), copies[copies > 0]
        repeats = repeats_near(spans, self.genome, LONGEST_INDEL)
        context = Context(
            repeats, self._explained(sample), self._ambiguous(sample), self._right_mates
        )
        blocks = blocks_in(pieces, copies, self.pile, sample, self.genome, context)
        contig = pieces.contig[blocks.piece]
        origin = self.genome.starts[contig]
        found = Spans(contig, blocks.start - origin, blocks.end - origin)
        return found, blocks, copies[blocks.piece]

    @cached_property
    def _taken(self) -> Spans:
        return ref_spans(self.sites).merged()

    @cached_property
    def _footprints(self) -> Spans:
        return footprints(self.sites, self.genome)

    @cached_property
    def _right_mates(self) -> Array:
        reads, tested = self.reads, flags.REVERSE | flags.MATE_REVERSE | flags.MATE_UNMAPPED
        is_left = (reads.flag & tested == flags.MATE_REVERSE) & (reads.tlen > 0)
        return np.where(is_left, self.genome.starts[reads.contig] + reads.mate_pos, FAR)

    def _explained(self, sample: int) -> tuple[Array, Array]:
        is_variant = np.array([site.pl[sample, 0] > 0 for site in self.sites], bool)
        sure = chosen(self._footprints, is_variant & (self.qualities[:, sample] >= SURE))
        return self._places(widened(sure, EXPLAINED, EXPLAINED, self.genome.lengths))

    def _ambiguous(self, sample: int) -> tuple[Array, Array]:
        is_own = (self.sample_of == sample) & (self.reads.flag & UNUSED == 0)
        reads = self.reads.take(is_own & (self.reads.mapq < LEAST_MAPQ))
        lengths = cigar.reference_lengths(reads.cigar)
        is_used = is_counted(reads, self.samples[sample].duplicate_share)
        spans = Spans(reads.contig, reads.pos, reads.pos + lengths)
        return self._places(chosen(spans, is_used & (lengths <= LONGEST_SPAN)))

    def _places(self, spans: Spans) -> tuple[Array, Array]:
        origin = self.genome.starts[spans.contig]
        return np.sort(origin + spans.start), np.sort(origin + spans.end)


@kernel
def _qualities(pl: Array, ploidy: Array, alleles: int) -> Array:
    """Each sample's second lowest PL."""
    qualities = np.full(len(ploidy), -1)
    for sample in range(len(ploidy)):
        best = second = 1 << 62
        for value in pl[sample, : genotype_count(ploidy[sample], alleles)]:
            best, second = min(best, value), min(second, max(best, value))
        qualities[sample] = second if ploidy[sample] else -1
    return qualities
