"""The reference confidence of one partition, from which gVCFs and the callable regions are made."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from propcache.api import cached_property

from gpfdask.caller.calling import Sample
from gpfdask.caller.confidence import Blocks, Context, blocks_in
from gpfdask.caller.divergence import divergent_spans
from gpfdask.caller.dropouts import lost_mates, poorly_mapped
from gpfdask.caller.edges import running_off
from gpfdask.caller.footprints import LONGEST_FOOTPRINT, footprints, indel_extents, ref_spans
from gpfdask.caller.sample_columns import likeliest
from gpfdask.caller.site_arrays import Likelihoods
from gpfdask.caller.sites import SURE, Site
from gpfdask.caller.spans import chosen, grid_in, joined, union, widened, without
from gpfdask.caller.split_reads import junctions
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.tandem_repeats import Repeats, flanked_repeats, with_repeats
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads import flags
from gpfdask.reads.adapter import FAR
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads

EXPLAINED = 15  # bases around a variant, in which it accounts for gaps and clips
BY_SNP = 10  # likewise, for a SNP
# How far from a position the POS of a site can be, that explains reads in the same repeat.
SITES_AFTER = MAX_READ_LENGTH + EXPLAINED
SITES_BEFORE = SITES_AFTER + LONGEST_FOOTPRINT
# A repeat that is cut off this far away is too long for any read, whatever lies beyond.
REPEAT_MARGIN = 2 * MAX_READ_LENGTH


@dataclass
class ReferenceModel:
    reads: Reads
    sample_of: Array  # by read
    samples: Sequence[Sample]
    pile: Pile
    mates: UnmappedMates
    genome: Genome
    circular: Collection[int]
    sites: Sequence[Site]  # all that were called
    cut_short: Mapping[int, Spans]  # by sample: the loci with candidates that were not tried

    @cached_property
    def qualities(self) -> Array:
        """GQ by site and sample; -1 where the ploidy is 0."""
        if not self.sites:
            return np.empty((0, len(self.samples)), np.int64)
        likelihoods = Likelihoods.of(self.sites)
        return np.minimum(likeliest(likelihoods)[1], likelihoods.most_gq)

    def blocks(self, sample: int, spans: Spans) -> tuple[Spans, Blocks, Array]:
        """Blocks on what the sites leave of the spans, with the span and the ploidy of each."""
        free = without(spans, self._taken)
        pieces, copies = self.samples[sample].ploidy.pieces(free, grid_in(free))
        pieces, copies = chosen(pieces, copies > 0), copies[copies > 0]
        explained = self._explained(sample)
        context = Context(
            self._repeats(spans),
            self._places(explained),
            self._doubted(sample, spans),
            self._ambiguous(sample),
            self._split(sample, explained),
            self._right_mates,
            self.samples[sample].contamination,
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

    def _repeats(self, spans: Spans) -> Repeats:
        near = widened(spans, REPEAT_MARGIN, REPEAT_MARGIN, self.genome.lengths)
        return flanked_repeats(self.genome.bases, *self._places(near))

    def _explained(self, sample: int) -> Spans:
        is_variant = np.array([site.pl[sample, 0] > 0 for site in self.sites], bool)
        sure = chosen(self._footprints, is_variant & (self.qualities[:, sample] >= SURE))
        is_snp, lengths = sure.end - sure.start == 1, self.genome.lengths
        snps = widened(chosen(sure, is_snp), BY_SNP, BY_SNP, lengths)
        indels = widened(chosen(sure, ~is_snp), EXPLAINED, EXPLAINED, lengths)
        return union(snps, indels)

    def _doubted(self, sample: int, within: Spans) -> tuple[Array, Array]:
        """Around the sample's unsure indels, and the sites at which it may have another allele.

        The true change may lie anywhere in their repeats. Its structural events are doubted too,
        and the loci where its search was cut short.
        """
        is_unsure = (self.qualities[:, sample] < SURE).tolist()
        sites = [s for s in itertools.compress(self.sites, is_unsure) if s.pl[sample, 0] > 0]
        limited = [s for s in sites if np.broadcast_to(s.most_gq, len(s.pl))[sample] < SURE]
        spans = joined(indel_extents(sites, self.genome), ref_spans(limited))
        origins, widest = self.genome.starts[spans.contig], np.full(len(spans.start), LONGEST_INDEL)
        intervals = origins + spans.start, origins + spans.end
        contigs = origins, origins + self.genome.lengths[spans.contig]
        starts, ends, _ = with_repeats(self.genome.bases, intervals, contigs, widest)
        spans = Spans(spans.contig, starts - origins, ends - origins)
        if sample in self.cut_short:
            spans = joined(spans, self.cut_short[sample])
        spans = widened(spans, BY_SNP, BY_SNP, self.genome.lengths)
        return self._places(joined(spans, self.samples[sample].rearranged.doubted(within)))

    def _ambiguous(self, sample: int) -> tuple[Array, Array]:
        """Where the sample's reads lie that map too poorly, or would lie if they were aligned."""
        is_poor = (self.sample_of == sample) & (self.reads.mapq < self.pile.thresholds.least_mapq)
        share = self.samples[sample].duplicate_share
        piled = self.pile.of_sample(sample)
        spans = joined(
            poorly_mapped(self.reads, is_poor, share),
            lost_mates(self.reads, piled, share),
            running_off(piled, self.genome, self.circular),
            divergent_spans(self.pile, self.mates, sample, self.genome),
        )
        return self._places(spans)

    def _split(self, sample: int, explained: Spans) -> tuple[Array, Array]:
        """Around both ends of the junction of each split read that no sure call explains."""
        contig, *places = junctions(self.pile, sample, self.genome).T
        clip, far = np.array(places) - self.genome.starts[contig]
        is_open = np.tile(~explained.contain(contig, clip), 2)
        contig, ends = np.tile(contig, 2)[is_open], np.r_[clip, far][is_open]
        last = np.minimum(ends + BY_SNP, self.genome.lengths[contig])
        return self._places(Spans(contig, np.maximum(ends - BY_SNP, 0), last))

    def _places(self, spans: Spans) -> tuple[Array, Array]:
        origin = self.genome.starts[spans.contig]
        return np.sort(origin + spans.start), np.sort(origin + spans.end)
