"""The caller's steps, for one partition: candidates, loci, haplotypes, sites."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.footprints import AnySite
from gpfdask.caller.lone_snps import LoneSnps, batches_among
from gpfdask.caller.mixtures import limited_by_mixture
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.rearrangements import Rearranged
from gpfdask.caller.searched_locus import SearchedLocus, Source
from gpfdask.caller.sites import Site
from gpfdask.caller.spans import joined
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.candidates import Candidates
from gpfdask.haplotypes.loci import Locus, loci_of
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.str_error_model import SlipCounts
from gpfdask.haplotypes.substitution_errors import ErrorModel
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array

SEARCHED_GENOTYPES = 64  # loci times samples, whose haplotypes are held at once


class Sample(NamedTuple):
    name: str
    ploidy: Ploidy
    slippage: Array  # its model
    duplicate_share: float  # of the reads flagged as duplicates, that count
    contamination: float = 0.0  # the share of its reads that are taken for another individual's
    errors: ErrorModel | None = None  # where its fractions are called
    rearranged: Rearranged = Rearranged()
    is_individual: bool = False  # by its SNPs, where fractions are called; else it may be a pool
    stability: Array = SlipCounts.empty().stability()  # of its repeats, by their copies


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
        """With the calls of fractions, which flag a bounded search only in their sites."""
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
    source = Source(
        pile,
        pile.reads["high"] - pile.reads["low"],
        is_molecule,
        genome.bases,
        np.array([sample.slippage for sample in samples]),
        np.array([sample.stability for sample in samples]),
        np.array([1.0 - sample.duplicate_share for sample in samples]),
        np.array([sample.contamination for sample in samples]),
    )
    loci = list(loci_of(candidates, circular))
    caller = _Caller(source, loci, _ploidy_at(loci, samples), [False] * for_vcf + [True] * for_gvcf)
    waiting = set(range(len(loci)))
    for batch in batches_among(loci, caller.ploidy, genome.bases):
        waiting -= caller.call_lone_snps(batch)
    others, size = sorted(waiting), max(SEARCHED_GENOTYPES // len(samples), 1)
    for first in range(0, len(others), size):
        caller.search(others[first : first + size])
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
        self, source: Source, loci: Sequence[Locus], ploidy: Array, kinds: Sequence[bool]
    ) -> None:
        self.source, self.loci, self.ploidy, self.kinds = source, loci, ploidy, kinds
        self.thinned: list[tuple[int, int, int]] = []
        self.cut_short: dict[int, list[tuple[int, int, int]]] = {}
        self._found: dict[bool, dict[int, list[Site]]] = {False: {}, True: {}}  # by kind and locus

    def sites(self, is_gvcf: bool) -> list[Site]:
        found = self._found[is_gvcf]
        return [limited_by_mixture(site) for number in sorted(found) for site in found[number]]

    def call_lone_snps(self, numbers: list[int]) -> set[int]:
        """Genotype a batch, and tell which of its loci are settled."""
        snps = LoneSnps([self.loci[n] for n in numbers], self.ploidy[numbers[0]], self.source)
        for is_gvcf in self.kinds:
            self._found[is_gvcf] |= {numbers[at]: [site] for at, site in snps.sites(is_gvcf)}
        return set(itertools.compress(numbers, ~snps.needs_search))

    def search(self, numbers: list[int]) -> None:
        """Call some loci. Each stage takes them all, so that its code stays in the CPU's cache."""
        loci = [SearchedLocus(self.loci[n], self.ploidy[n], self.source) for n in numbers]
        for locus in loci:
            locus.search()
            self._note_bounds(locus)
        for is_gvcf in self.kinds:
            found = [locus.sites(is_gvcf) for locus in loci]
            self._found[is_gvcf].update(
                zip(numbers, map(SearchedLocus.limit, loci, found), strict=True)
            )

    def _note_bounds(self, searched: SearchedLocus) -> None:
        (contig, start, end), origin = searched.locus.extent, searched.locus.origin
        if searched.reads.is_thinned:
            self.thinned.append((contig, start - origin, end - origin))
        for sample in searched.cut_short:
            self.cut_short.setdefault(sample, []).append((contig, start - origin, end - origin))


def _in_order(sites: list[Site]) -> list[Site]:
    return sorted(sites, key=lambda site: site[:2])


def within(sites: Sequence[AnySite], spans: Spans) -> list[AnySite]:
    contig, pos = np.array([(site.contig, site.pos) for site in sites], np.int64).reshape(-1, 2).T
    return [site for site, inside in zip(sites, spans.contain(contig, pos), strict=True) if inside]
