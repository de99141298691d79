"""Takes one locus from its reads to its sites, by way of a search for haplotypes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gpfdask.caller import bounds
from gpfdask.caller.doubts import Doubts
from gpfdask.caller.edges import Edges
from gpfdask.caller.haplotypes import Pool, search
from gpfdask.caller.rearrangements import LONG_ALLELE
from gpfdask.caller.sites import Genotyper, Site
from gpfdask.caller.stutter import allow_for_stutter
from gpfdask.haplotypes.assembly import K
from gpfdask.haplotypes.evidence import LocusReads, gather
from gpfdask.haplotypes.loci import Locus
from gpfdask.haplotypes.pile import Pile
from gpfdask.reads.ragged import Array


class Source(NamedTuple):
    """The reads of the samples that are called together, and what is known of each sample."""

    pile: Pile
    read_lengths: Array  # the usable bases of each read of the pile
    is_molecule: Array | None  # by the pile's `row`, if any read is
    bases: Array  # of the genome
    slippage: Array  # by sample, like the next three
    stability: Array
    sheared: Array
    contamination: Array


class SearchedLocus:
    """A locus with its reads. The methods are its further stages, in order."""

    def __init__(self, locus: Locus, ploidy: Array, source: Source) -> None:
        self.locus, self.ploidy, self.source = locus, ploidy, source
        self.reads, self.pool = self._gather(source.pile)

    def search(self) -> None:
        locus, pile = self.locus, self.source.pile
        thinner = bounds.thinned_for_search(locus, pile, self.reads, self.ploidy)
        reads, pool = self._gather(thinner) if thinner else (self.reads, self.pool)
        self.carried = search(locus, pool, reads, self.ploidy, pile.thresholds)
        self.cut_short = bounds.cut_short(locus, pool, self.carried)
        if thinner:
            bounds.score_for_sites(locus, self.pool, self.carried)
        self._doubts = Doubts(locus, self.pool, pile, self.reads, self.carried)
        self._edges = Edges(locus, self.source.bases, pile, self.reads, self.carried)

    def sites(self, for_gvcf: bool) -> list[Site]:
        source = self.source
        genotyper = Genotyper(
            self.locus,
            self.pool,
            source.pile,
            self.reads,
            self.ploidy,
            source.sheared,
            source.contamination,
            for_gvcf,
            source.is_molecule,
        )
        sites = genotyper.sites(self.carried, partial(allow_for_stutter, source.stability))
        has_insertion = list(map(self._has_insertion, range(len(self.carried))))
        if any(has_insertion):
            return [site._replace(is_beside_insertion=np.array(has_insertion)) for site in sites]
        return sites

    def limit(self, sites: list[Site]) -> list[Site]:
        """The sites, with their GQ lowered wherever the locus leaves a doubt."""
        sites = self._edges.limit(self._doubts.limit(sites))
        return [bounds.marked(site, self.cut_short) for site in sites] if self.cut_short else sites

    def _has_insertion(self, sample: int) -> bool:
        """Whether a sample carries one that accounts for the reads that are clipped here."""
        longest = max((e.growth for own in self.carried[sample] for e in own), default=0)
        return longest >= LONG_ALLELE or (longest >= K and self._doubts.fits_clips(sample))

    def _gather(self, pile: Pile) -> tuple[LocusReads, Pool]:
        locus, source = self.locus, self.source
        reads, segments = gather(pile, locus.extent, locus.cut, source.slippage)
        return reads, Pool(locus, source.bases, segments, source.read_lengths[reads.in_pile])
