"""Many sites as arrays, on which their records are worked out all at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.caller.annotations import Tallies
from gpfdask.caller.genotypes import genotype_count
from gpfdask.caller.sites import DELETED, Site
from gpfdask.reads.ragged import Array, Ragged, offsets_of


class Alleles(NamedTuple):
    """The alleles of some sites, end to end."""

    texts: pa.Array
    offsets: Array  # where each site's begin, and the last one's end
    growth: Array  # of each, against REF
    is_alt: Array
    is_variant: Array  # an ALT, but not `*`

    @staticmethod
    def of(sites: Sequence[Site]) -> "Alleles":
        texts = pa.array([allele for site in sites for allele in site.alleles], pa.string())
        counts = np.array([len(site.alleles) for site in sites])
        offsets, lengths = offsets_of(counts), pc.binary_length(texts).to_numpy().astype(np.int64)
        refs = offsets[:-1].repeat(counts)
        is_alt = np.arange(len(texts)) > refs
        is_variant = is_alt & np.asarray(pc.not_equal(texts, DELETED))
        return Alleles(texts, offsets, lengths - lengths[refs], is_alt, is_variant)

    @property
    def counts(self) -> Array:
        return np.diff(self.offsets)

    def summed(self, values: Array) -> Array:
        """Values by allele, added up for each site."""
        return np.add.reduceat(values, self.offsets[:-1], dtype=np.int64)


class Likelihoods(NamedTuple):
    """What some sites, at least one, have for each sample."""

    ploidy: Array  # by site and sample
    pl: Ragged  # with a row for each of those
    most_gq: Array

    @staticmethod
    def of(sites: Sequence[Site]) -> "Likelihoods":
        ploidy = np.array([site.ploidy for site in sites], np.int64)
        alleles, lengths = np.array([[len(site.alleles)] for site in sites]), np.zeros_like(ploidy)
        for copies in np.unique(ploidy[ploidy > 0]).tolist():
            lengths += (ploidy == copies) * genotype_count(copies, alleles)  # type: ignore[arg-type]
        # In a site, all samples have room for the PL of the highest ploidy.
        widths = np.repeat([site.pl.shape[1] for site in sites], ploidy.shape[1])
        values = np.concatenate([site.pl for site in sites], axis=None, dtype=np.int64)
        ends = offsets_of(widths)[:-1] + lengths.ravel()
        pl = Ragged(
            values[np.arange(len(values)) < ends.repeat(widths)], offsets_of(lengths.ravel())
        )
        most_gq = np.empty_like(ploidy)
        for number, site in enumerate(sites):
            most_gq[number] = site.most_gq
        return Likelihoods(ploidy, pl, most_gq)


class Counts(NamedTuple):
    """The `Tallies` of some sites. Each array goes by site first, and AD has a row for each DP."""

    ad: Ragged
    dp: Array
    strands: Array
    depth: Array
    mapq_squares: Array
    mapq_reads: Array
    rank_sums: Array

    @staticmethod
    def of(tallies: Sequence[Tallies]) -> "Counts":
        ad, *others = zip(*tallies, strict=True)
        offsets = offsets_of(np.repeat([own.shape[1] for own in ad], len(ad[0])))
        values = np.concatenate(ad, axis=None, dtype=np.int64)
        return Counts(Ragged(values, offsets), *map(np.array, others))
