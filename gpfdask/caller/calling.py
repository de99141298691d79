"""The caller's steps, for one partition: candidates, loci, haplotypes, sites."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.doubts import Doubts
from gpfdask.caller.edges import Edges
from gpfdask.caller.footprints import AnySite
from gpfdask.caller.haplotypes import Pool, search
from gpfdask.caller.mixtures import limited_by_mixture
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.rearrangements import Rearranged
from gpfdask.caller.sites import Genotyper, Site
from gpfdask.caller.spans import joined
from gpfdask.haplotypes.calling_intervals import CallingIntervals
from gpfdask.haplotypes.candidates import Candidates
from gpfdask.haplotypes.evidence import gather
from gpfdask.haplotypes.loci import loci_of
from gpfdask.haplotypes.pile import Pile
from gpfdask.haplotypes.substitution_errors import ErrorModel
from gpfdask.haplotypes.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans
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

    @staticmethod
    def of(
        sites: Mapping[bool, list[Site]], thinned: Sequence[tuple[int, int, int]], spans: Spans
    ) -> "Calls":
        """Of those in some spans. The `sites` go by whether they are for a gVCF."""
        plain, gvcf = (within(_in_order(sites[is_gvcf]), spans) for is_gvcf in (False, True))
        return Calls(plain, gvcf, Spans(*np.array(thinned, np.int64).reshape(-1, 3).T))

    def along_with(self, other: "Calls") -> "Calls":
        plain, gvcf = (_in_order(own + more) for own, more in zip(self[:2], other[:2], strict=True))
        return Calls(plain, gvcf, joined(self.thinned, other.thinned))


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
    models = np.array([sample.slippage for sample in samples])
    sheared = np.array([1.0 - sample.duplicate_share for sample in samples])
    foreign = np.array([sample.contamination for sample in samples])
    read_lengths = pile.reads["high"] - pile.reads["low"]
    sites: dict[bool, list[Site]] = {False: [], True: []}  # by whether they are for a gVCF
    thinned = []
    for locus in loci_of(candidates, circular):
        contig, start, end = locus.extent
        ploidy = np.array([sample.ploidy.at(contig, start - locus.origin) for sample in samples])
        locus_reads, segments = gather(pile, locus.extent, locus.cut, models)
        if locus_reads.is_thinned:
            thinned.append((contig, start - locus.origin, end - locus.origin))
        lengths = read_lengths[locus_reads.in_pile]
        pool = Pool(locus, genome.bases, segments, lengths)
        carried = search(locus, pool, locus_reads, ploidy, pile.thresholds)
        doubts = Doubts(locus, pool, pile, locus_reads, carried)
        edges = Edges(locus, genome.bases, pile, locus_reads, carried)
        for is_gvcf in [False] * for_vcf + [True] * for_gvcf:
            genotyper = Genotyper(
                locus, pool, pile, locus_reads, ploidy, sheared, foreign, is_gvcf, is_molecule
            )
            found = edges.limit(doubts.limit(genotyper.sites(carried)))
            sites[is_gvcf] += map(limited_by_mixture, found)
    return Calls.of(sites, thinned, spans)


def _in_order(sites: list[Site]) -> list[Site]:
    return sorted(sites, key=lambda site: site[:2])


def within(sites: Sequence[AnySite], spans: Spans) -> list[AnySite]:
    contig, pos = np.array([(site.contig, site.pos) for site in sites], np.int64).reshape(-1, 2).T
    return [site for site, inside in zip(sites, spans.contain(contig, pos), strict=True) if inside]
