"""Calls one partition's reads, and makes the tables of its VCF and gVCFs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from propcache.api import cached_property

from gpfdask.caller import callable_regions, calling
from gpfdask.caller.blocks import with_blocks
from gpfdask.caller.dropouts import limited_by_dropouts, lost_mates, poorly_mapped, stacked
from gpfdask.caller.footprints import touching
from gpfdask.caller.fractions.calling import call_fractions, is_slight
from gpfdask.caller.fractions.evidence import Evidence
from gpfdask.caller.lost_copies import with_lost_copies
from gpfdask.caller.mate_overlaps import molecules_among
from gpfdask.caller.other_copies import limited_by_other_copies
from gpfdask.caller.read_phase import phased
from gpfdask.caller.rearrangements import limited_by_rearrangements
from gpfdask.caller.records import RecordMaker
from gpfdask.caller.reference_model import ReferenceModel
from gpfdask.caller.sites import Site
from gpfdask.caller.spans import chosen, joined, on_grid
from gpfdask.haplotypes.pile import Pile, pile_up
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.partitions.partition import Partition
from gpfdask.phasing.seams import NO_SEAMS, Phased
from gpfdask.reads.dropout_marks import is_marked
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.variants.header import VcfHeader


class SampleReads(NamedTuple):
    """The reads of the samples that are called together."""

    reads: Reads
    sample_of: Array  # by read: its index in `samples`
    samples: Sequence[calling.Sample]

    def only(self, sample: int, rows: Array) -> "SampleReads":
        return SampleReads(self.reads.take(rows), np.zeros_like(rows), [self.samples[sample]])

    def missing_from(self, pile: Pile) -> list[Spans]:
        """Where each sample has stacks of reads that the pile lacks, as they hardly mapped."""
        is_left_out = self.reads.mapq < pile.thresholds.least_mapq
        is_left_out[pile.reads["row"]] = False
        rows = np.flatnonzero(is_left_out)
        poor, sample_of = self.reads.take(rows), self.sample_of[rows]
        return [
            joined(
                stacked(poorly_mapped(poor, sample_of == number, sample.duplicate_share)),
                lost_mates(self.reads, pile.of_sample(number), sample.duplicate_share),
            )
            for number, sample in enumerate(self.samples)
        ]


class Search(NamedTuple):
    """The sites that were found in some samples' reads."""

    source: SampleReads
    pile: Pile
    mates: UnmappedMates
    calls: calling.Calls


def cells_of(partition: Partition) -> Spans:
    """The cells of the grid that start in a partition. No reference block crosses their edges."""
    return on_grid(partition.spans, partition.genome)


@dataclass
class PartitionTables:
    partition: Partition  # of any sample: it gives the spans, and takes the counts
    around: Spans  # where to look for sites
    targets: Spans | None  # None without intervals
    circular: Collection[int]
    hard_filters: bool
    phases: bool  # by reads and mates, and not only within a locus
    by_fraction: frozenset[int]  # the contigs whose alleles are called at any fraction
    mitochondria: Collection[int]

    def search(self, source: SampleReads, *, for_vcf: bool, for_gvcf: bool) -> Search:
        (reads, sample_of, samples), genome = source, self.partition.genome
        pile = pile_up(reads, sample_of, np.array([s.duplicate_share for s in samples]), genome)
        mates = UnmappedMates.of(reads, sample_of, genome)
        is_by_fraction = np.isin(self.around.contig, list(self.by_fraction))
        calls = calling.Calls.of({False: [], True: []}, [], self.around)
        if not is_by_fraction.all():
            spans, is_molecule = chosen(self.around, ~is_by_fraction), molecules_among(reads)
            calls = calling.call(
                pile, mates, genome, spans, samples, self.circular, for_vcf, for_gvcf, is_molecule
            )
        if is_by_fraction.any():
            spans = chosen(self.around, is_by_fraction)
            rows = np.isin(reads.contig, spans.contig)
            evidence = Evidence(reads.take(rows), sample_of[rows], samples, genome)
            found = call_fractions(evidence, spans, self.circular, self.mitochondria, for_gvcf)
            calls = calls.along_with(found)
        self.partition.capped.append(calls.thinned)
        samples = with_lost_copies(samples, pile, is_marked(reads), genome, self.by_fraction)
        source = source._replace(samples=samples)
        missing, rearranged = source.missing_from(pile), [one.rearranged for one in samples]
        excess = [one.excess for one in rearranged]
        weighed = (limited_by_other_copies(own, excess, pile, genome) for own in calls[:2])
        sites, gvcf_sites = (
            limited_by_rearrangements(limited_by_dropouts(own, missing), rearranged)
            for own in weighed
        )
        return Search(source, pile, mates, calls._replace(sites=sites, gvcf_sites=gvcf_sites))

    def variants(self, search: Search, header: VcfHeader, callable_parts: Path | None) -> Phased:
        """The records of the VCF. The callable regions are written on the way, if asked for."""
        partition, sites = self.partition, self._on_targets(search.calls.sites)
        table = self._maker.table(sites, header)
        contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
        is_filtered = np.asarray(pc.not_equal(table["filter"], "PASS"), bool)
        if callable_parts:
            failed = set(zip(contig[is_filtered].tolist(), pos[is_filtered].tolist(), strict=True))
            filtered = [site for site in sites if site[:2] in failed and not is_slight(site)]
            model = self._model(search, [s for s in search.calls.sites if not is_slight(s)])
            spans = callable_regions.callable_spans(model, filtered, self._targeted_cells)
            callable_regions.write_part(spans, callable_parts / str(partition.rank))
        is_owned = partition.spans.contain(contig, pos)
        partition.counts["variants"] += int(is_owned.sum())
        partition.counts["filtered"] += int((is_owned & is_filtered).sum())
        return self._owned(table, is_owned, sites, search.pile)

    def gvcf(self, search: Search, header: VcfHeader) -> Phased:
        """The records of the gVCF of a search's one sample."""
        sites = search.calls.gvcf_sites
        table = self._maker.table(written := self._on_targets(sites), header)
        contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
        is_owned = cells_of(self.partition).contain(contig, pos)
        table, seams = self._owned(table, is_owned, written, search.pile)
        model = self._model(search, sites)
        return Phased(with_blocks(table, model, self._targeted_cells, header), seams)

    def _owned(self, table: pa.Table, is_owned: Array, sites: Sequence[Site], pile: Pile) -> Phased:
        if self.phases and len(table):
            return phased(table, is_owned, sites, pile)
        return Phased(table.filter(is_owned), NO_SEAMS)

    @cached_property
    def _maker(self) -> RecordMaker:
        return RecordMaker(self.partition.known_sites, self.hard_filters, self.by_fraction)

    @cached_property
    def _targeted_cells(self) -> Spans:
        cells = cells_of(self.partition)
        return cells if self.targets is None else cells.intersection(self.targets)

    def _on_targets(self, sites: list[Site]) -> Sequence[Site]:
        if self.targets is None:
            return sites
        return touching(sites, self.targets, self.partition.genome)

    def _model(self, search: Search, sites: Sequence[Site]) -> ReferenceModel:
        (source, pile, mates, calls), genome = search, self.partition.genome
        return ReferenceModel(*source, pile, mates, genome, self.circular, sites, calls.cut_short)
