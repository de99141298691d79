"""The caller's steps, for one partition: candidates, loci, haplotypes, sites."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller import bounds
from gpfdask.caller.doubts import Doubts
from gpfdask.caller.edges import Edges
from gpfdask.caller.footprints import AnySite
from gpfdask.caller.haplotypes import Pool, search
from gpfdask.caller.lone_snps import Cohort, LoneSnps, batches_among
from gpfdask.caller.mixtures import limited_by_mixture
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.rearrangements import Rearranged
from gpfdask.caller.sites import Genotyper, Site
from gpfdask.caller.spans import joined
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.candidates import Candidates
from gpfdask.haplotypes.evidence import LocusReads, gather
from gpfdask.haplotypes.loci import Locus, loci_of
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.substitution_errors import ErrorModel
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array


class Sample(NamedTuple):
    name: str
    ploidy: Ploidy
    slippage: Array  # its model
    duplicate_share: float  # of the reads flagged as duplicates, that count
    contamination: float = 0.0  # the share of its reads that are taken for another individual's
    errors: ErrorModel | None = None  # where its fractions are called
    rearranged: Rearranged = Rearranged()
    is_individual: bool = False  # by its SNPs, where fractions are called; else it may be a pool


class Calls(NamedTuple):
    sites: list[Site]  # in order
    gvcf_sites: list[Site]  # those of a gVCF, which have <NON_REF> and weaker alleles too
    thinned: Spans  # the loci where only some of the reads were used
    cut_short: Mapping[int, Spans] = {}  # by sample: the loci with candidates that were not tried

    @staticmethod
    def of(
        sites: Mapping[bool, list[Site]], thinned: Sequence[tuple[int, int, int]], spans: Spans
    ) -> "Calls":
        """Of those in some spans. The `sites` go by whether they are for a gVCF."""
        plain, gvcf = (within(_in_order(sites[is_gvcf]), spans) for is_gvcf in (False, True))
        return Calls(plain, gvcf, _spans(thinned))

    def along_with(self, other: "Calls") -> "Calls":
        """With the calls of fractions, which have no search that is cut short."""
        plain, gvcf = (_in_order(own + more) for own, more in zip(self[:2], other[:2], strict=True))
        return Calls(plain, gvcf, joined(self.thinned, other.thinned), self.cut_short)


def call(
    pile: Pile,
    mates: UnmappedMates,
    genome: Genome,
    spans: Spans,
    samples: Sequence[Sample],
    circular: Collection[int],
    for_vcf: bool,
    for_gvcf: bool,
    is_molecule: Array | None = None,
) -> Calls:
    """Search each locus once, and genotype it for a VCF, for a gVCF or for both."""
    candidates = Candidates(pile, mates, genome.bases, CallingIntervals.of(spans, genome), circular)
    for number, sample in enumerate(samples):
        candidates.discover(number, max(sample.ploidy.copies))
    cohort = Cohort(
        pile,
        genome.bases,
        np.array([sample.slippage for sample in samples]),
        np.array([1.0 - sample.duplicate_share for sample in samples]),
        np.array([sample.contamination for sample in samples]),
        is_molecule,
    )
    loci = list(loci_of(candidates, circular))
    caller = _Caller(cohort, loci, _ploidy_at(loci, samples), [False] * for_vcf + [True] * for_gvcf)
    waiting = set(range(len(loci)))
    for batch in batches_among(loci, caller.ploidy, genome.bases):
        waiting -= caller.call_lone_snps(batch)
    for number in sorted(waiting):
        caller.search(number)
    calls = Calls.of({kind: caller.sites(kind) for kind in (False, True)}, caller.thinned, spans)
    return calls._replace(cut_short={n: _spans(own) for n, own in caller.cut_short.items()})


def _spans(rows: Sequence[tuple[int, int, int]]) -> Spans:
    return Spans(*np.array(rows, np.int64).reshape(-1, 3).T)


def _ploidy_at(loci: Sequence[Locus], samples: Sequence[Sample]) -> Array:
    """By locus and sample."""
    rows = [(locus.extent.contig, locus.extent.start - locus.origin) for locus in loci]
    at = coordinate(*np.array(rows, np.int64).reshape(-1, 2).T)
    return np.column_stack([sample.ploidy.at_all(at) for sample in samples])


class _Caller:
    """Collects the sites of some loci. `kinds` tells of each output whether it is a gVCF."""

    def __init__(
        self, cohort: Cohort, loci: Sequence[Locus], ploidy: Array, kinds: Sequence[bool]
    ) -> None:
        self.cohort, self.loci, self.ploidy, self.kinds = cohort, loci, ploidy, kinds
        self.thinned: list[tuple[int, int, int]] = []
        self.cut_short: dict[int, list[tuple[int, int, int]]] = {}
        self._read_lengths = cohort.pile.reads["high"] - cohort.pile.reads["low"]
        self._found: dict[bool, dict[int, list[Site]]] = {False: {}, True: {}}  # by kind and locus

    def sites(self, is_gvcf: bool) -> list[Site]:
        found = self._found[is_gvcf]
        return [limited_by_mixture(site) for number in sorted(found) for site in found[number]]

    def call_lone_snps(self, numbers: list[int]) -> set[int]:
        """Genotype a batch, and tell which of its loci are settled."""
        snps = LoneSnps([self.loci[n] for n in numbers], self.ploidy[numbers[0]], self.cohort)
        for is_gvcf in self.kinds:
            self._found[is_gvcf] |= {numbers[at]: [site] for at, site in snps.sites(is_gvcf)}
        return set(itertools.compress(numbers, ~snps.needs_search))

    def search(self, number: int) -> None:
        locus, ploidy = self.loci[number], self.ploidy[number]
        pile, bases, _, sheared, foreign, is_molecule = self.cohort
        contig, start, end = locus.extent
        span = contig, start - locus.origin, end - locus.origin
        locus_reads, pool = self._gather(locus, pile)
        if locus_reads.is_thinned:
            self.thinned.append(span)
        thinner = bounds.thinned_for_search(locus, pile, locus_reads, ploidy)
        searched_reads, searched = self._gather(locus, thinner) if thinner else (locus_reads, pool)
        carried = search(locus, searched, searched_reads, ploidy, pile.thresholds)
        for sample in (unsure := bounds.cut_short(locus, searched, carried)):
            self.cut_short.setdefault(sample, []).append(span)
        if thinner:
            bounds.score_for_sites(locus, pool, carried)
        doubts = Doubts(locus, pool, pile, locus_reads, carried)
        edges = Edges(locus, bases, pile, locus_reads, carried)
        for is_gvcf in self.kinds:
            genotyper = Genotyper(
                locus, pool, pile, locus_reads, ploidy, sheared, foreign, is_gvcf, is_molecule
            )
            sites = edges.limit(doubts.limit(genotyper.sites(carried)))
            self._found[is_gvcf][number] = [
                bounds.marked(s, unsure) if unsure else s for s in sites
            ]

    def _gather(self, locus: Locus, pile: Pile) -> tuple[LocusReads, Pool]:
        reads, segments = gather(pile, locus.extent, locus.cut, self.cohort.slippage)
        return reads, Pool(locus, self.cohort.bases, segments, self._read_lengths[reads.in_pile])


def _in_order(sites: list[Site]) -> list[Site]:
    return sorted(sites, key=lambda site: site[:2])


def within(sites: Sequence[AnySite], spans: Spans) -> list[AnySite]:
    contig, pos = np.array([(site.contig, site.pos) for site in sites], np.int64).reshape(-1, 2).T
    return [site for site, inside in zip(sites, spans.contain(contig, pos), strict=True) if inside]
