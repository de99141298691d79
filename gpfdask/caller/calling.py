"""The caller's steps, for one partition: candidates, loci, haplotypes, sites."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.candidates import Candidates
from gpfdask.caller.doubts import Doubts
from gpfdask.caller.evidence import gather
from gpfdask.caller.haplotypes import Pool, search
from gpfdask.caller.pile import Pile
from gpfdask.caller.ploidy import Ploidy
from gpfdask.caller.sites import Genotyper, Site
from gpfdask.caller.territory import Territory
from gpfdask.caller.unmapped_mates import UnmappedMates
from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.ragged import Array


class Sample(NamedTuple):
    name: str
    ploidy: Ploidy
    slippage: Array  # its model
    duplicate_share: float  # of the reads flagged as duplicates, that count


class Calls(NamedTuple):
    sites: list[Site]  # in order
    thinned: Spans  # the loci where only some of the reads were used


def call(
    pile: Pile,
    mates: UnmappedMates,
    genome: Genome,
    spans: Spans,
    samples: Sequence[Sample],
    circular: Collection[int],
    for_gvcf: bool,
) -> Calls:
    candidates = Candidates(pile, mates, genome.bases, Territory.of(spans, genome), circular)
    for number, sample in enumerate(samples):
        candidates.discover(number, max(sample.ploidy.copies))
    models = np.array([sample.slippage for sample in samples])
    read_lengths = pile.reads["high"] - pile.reads["low"]
    sites, thinned = [], []
    for locus in candidates.loci():
        contig, start, end = locus.extent
        ploidy = np.array([sample.ploidy.at(contig, start - locus.origin) for sample in samples])
        witnesses, segments = gather(
            pile, locus.extent, locus.padding, locus.longest_insertion, models
        )
        if witnesses.is_thinned:
            thinned.append((contig, start - locus.origin, end - locus.origin))
        lengths = read_lengths[witnesses.in_pile]
        pool = Pool(locus, candidates.genome, segments, lengths)
        carried = search(locus, pool, witnesses, ploidy)
        found = Genotyper(locus, pool, pile, witnesses, ploidy, for_gvcf).sites(carried)
        sites += Doubts(locus, pool, pile, witnesses).limit(found, carried)
    sites.sort(key=lambda site: (site.contig, site.pos))
    return Calls(within(sites, spans), Spans(*np.array(thinned, np.int64).reshape(-1, 3).T))


def within(sites: Sequence[Site], spans: Spans) -> list[Site]:
    contig, pos = np.array([site[:2] for site in sites], np.int64).reshape(-1, 2).T
    return [site for site, inside in zip(sites, spans.contain(contig, pos), strict=True) if inside]
