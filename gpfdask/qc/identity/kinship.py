"""How each pair of samples is related, from their genotypes at a bounded choice of SNPs."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from propcache.api import cached_property

from gpfdask.caller.allele_counts import ALT, REF, is_sound
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array

UNKNOWN, HOMOZYGOUS_REF, HETEROZYGOUS, HOMOZYGOUS_ALT = range(-1, 3)
LEAST_DEPTH = 8
HOMOZYGOUS_BELOW, HETEROZYGOUS_FROM = 0.075, 0.22  # the rarer allele's share of the reads
MOST_SITES = 1 << 15
SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # odd, so no two SNPs get the same rank
SAMPLES_AT_ONCE, SITES_AT_ONCE = 250, 1024

# How many heterozygous sites the two must have on average: for a figure, and for its meaning.
FOR_KINSHIP, FOR_DUPLICATES, FOR_RELATIONSHIP = 10, 50, 300
REGION = 5000  # bases, within which sites are inherited together even among strangers
LEAST_HETEROZYGOSITY = 0.15  # of the variants. With less, as in inbred lines, most are artifacts
DUPLICATE, FIRST_DEGREE, SECOND_DEGREE = 0.45, 2**-2.5, 2**-3.5  # the least kinship
# The sites with no allele in common, for each heterozygous one: errors', and siblings'.
BY_ERROR, IN_SIBLINGS = 0.003, 0.04
RELATIONSHIPS = ("unsure", "duplicate", "parent-child", "siblings", "second degree", "unrelated")


def genotypes_of(counts: Array) -> Array:
    """From one sample's counts by site."""
    depth = counts[:, REF] + counts[:, ALT]
    rarer = np.minimum(counts[:, REF], counts[:, ALT])
    homozygous = np.where(counts[:, ALT] > counts[:, REF], HOMOZYGOUS_ALT, HOMOZYGOUS_REF)
    kinds = [rarer < HOMOZYGOUS_BELOW * depth, rarer >= HETEROZYGOUS_FROM * depth]
    called = np.select(kinds, [homozygous, HETEROZYGOUS], UNKNOWN)
    return np.where((depth >= LEAST_DEPTH) & is_sound(counts), called, UNKNOWN).astype(np.int8)


@dataclass(frozen=True)
class Sketch:
    """All samples' genotypes at the SNPs whose hashes are lowest, in whatever order they add up."""

    snps: Array
    genotypes: Array  # by sample and SNP

    @staticmethod
    def of(snps: Array, genotypes: Array) -> "Sketch":
        variable = np.flatnonzero((genotypes > HOMOZYGOUS_REF).any(axis=0))
        kept = variable[np.argsort(snps[variable].astype(np.uint64) * SCRAMBLER)[:MOST_SITES]]
        return Sketch(snps[kept], genotypes[:, kept])

    def __add__(self, other: "Sketch") -> "Sketch":
        return Sketch.of(np.r_[self.snps, other.snps], np.hstack([self.genotypes, other.genotypes]))


@dataclass
class Cohort:
    names: Sequence[str]
    sketch: Sketch
    genome: Genome
    polyploids: Container[str] = ()  # taken for diploids, these seem to be everyone's relatives

    def pairs(self) -> Iterator[pd.DataFrame]:
        """A row for each pair, a block of first samples at a time."""
        everyone = np.arange(len(self.names))
        for first in range(0, len(everyone), SAMPLES_AT_ONCE):
            rows, columns = everyone[first : first + SAMPLES_AT_ONCE], everyone[first:]
            is_pair = rows[:, None] < columns
            a, b = np.nonzero(is_pair)
            yield self._table(rows[a], columns[b], self._shared(rows, columns)[:, is_pair])

    def odds_against_parent(self, one: int, other: int) -> float:
        """Log10 odds that neither is the other's parent, by the sites with no allele in common.

        A deletion makes these too, and so does a sex chromosome that goes by another name. So a
        region counts twice at most, and of many contigs the worst does not.
        """
        pair = self.sketch.genotypes[[one, other]]
        is_used = (pair != UNKNOWN).all(axis=0)
        is_opposite = is_used & (abs(pair[0] - pair[1]) == 2)
        if is_opposite.any() and np.count_nonzero(np.bincount(self._contigs[is_used])) >= 5:
            is_used &= self._contigs != np.bincount(self._contigs[is_opposite]).argmax()
        _, by_region = np.unique(self._regions[is_opposite & is_used], return_counts=True)
        heterozygous, variants = (pair == HETEROZYGOUS) & is_used, (pair > 0) & is_used
        scale = max(heterozygous.sum(), LEAST_HETEROZYGOSITY * variants.sum()) / 2
        gain = by_region.clip(max=2).sum() * math.log(IN_SIBLINGS / BY_ERROR)
        return float(gain - scale * (IN_SIBLINGS - BY_ERROR)) / math.log(10)

    @cached_property
    def _regions(self) -> Array:
        return (self.sketch.snps >> 2) // REGION

    @cached_property
    def _contigs(self) -> Array:
        return np.sort(self.genome.starts).searchsorted(self.sketch.snps >> 2, "right")

    @cached_property
    def _is_telling(self) -> Array:
        """Which samples are heterozygous so widely that no two would match by chance."""
        fewest = 10 + 5 * math.log10(max(math.comb(len(self.names), 2), 1))
        return np.array(
            [
                name not in self.polyploids
                and len(np.unique(self._regions[own == HETEROZYGOUS])) >= fewest
                and np.mean(own[own > 0] == HETEROZYGOUS) >= LEAST_HETEROZYGOSITY
                for name, own in zip(self.names, self.sketch.genotypes, strict=True)
            ]
        )

    def _shared(self, rows: Array, columns: Array) -> Array:
        """Four counts for each pair, over the sites where both genotypes are known.

        They are all these sites, those with no allele in common, those where both are heterozygous,
        and the heterozygous genotypes of the two together.
        """
        sums = np.zeros((4, len(rows), len(columns)), np.float32)  # exact, for so few sites
        for first in range(0, len(self.sketch.snps), SITES_AT_ONCE):
            block = self.sketch.genotypes[:, first : first + SITES_AT_ONCE]
            (ref, het, alt), (their_ref, their_het, their_alt) = (
                [(own == genotype).astype(np.float32) for genotype in range(3)]
                for own in (block[rows], block[columns].T)
            )
            known, their_known = ref + het + alt, their_ref + their_het + their_alt
            sums[0] += known @ their_known
            sums[1] += ref @ their_alt + alt @ their_ref
            sums[2] += het @ their_het
            sums[3] += het @ their_known + known @ their_het
        return sums.astype(np.int32)

    def _table(self, a: Array, b: Array, shared: Array) -> pd.DataFrame:
        sites, opposite, both, either = shared
        heterozygous = either / 2
        # KING's robust estimator, which needs no allele frequencies.
        kinship = (both - 2 * opposite) / np.where(heterozygous >= FOR_KINSHIP, either, np.nan)
        is_telling = self._is_telling[a] & self._is_telling[b]
        is_clear = is_telling & (heterozygous >= FOR_RELATIONSHIP)
        as_parent = opposite <= math.sqrt(BY_ERROR * IN_SIBLINGS) * heterozygous
        kinds = [
            is_telling & (heterozygous >= FOR_DUPLICATES) & (kinship >= DUPLICATE),
            is_clear & (kinship >= FIRST_DEGREE) & as_parent,
            is_clear & (kinship >= FIRST_DEGREE),
            is_clear & (kinship >= SECOND_DEGREE),
            is_clear,
        ]
        codes = np.select(kinds, list(range(1, len(RELATIONSHIPS))))
        return pd.DataFrame(
            {
                "sample_a": pd.Categorical.from_codes(a, pd.Index(self.names)),
                "sample_b": pd.Categorical.from_codes(b, pd.Index(self.names)),
                "kinship": kinship,
                "ibs0": opposite,
                "sites": sites,
                "relationship": pd.Categorical.from_codes(codes, pd.Index(RELATIONSHIPS)),
            }
        )
