"""Finds a child's alleles that neither parent has, and says how sure that is.

The quality is the weakest of several pieces of evidence, each on the Phred scale. No rate of
mutation enters, so it is no probability.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.caller.balance import odds_of_minority
from gpfdask.caller.genotypes import genotypes_in_order
from gpfdask.families.calls import MITOCHONDRION, Calls, Y
from gpfdask.families.relatives import Relative, Relatives
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema

LEAST_QUALITY = 30
# A read without an allele, against a carrier. Under half of a heterozygote's reads show ALT.
READ_WORTH, HAPLOID_READ_WORTH = 2.5, 6
AGAINST_A_VARIANT = 30  # the part of a child's PL that any call needs
AGAINST_MINORITY, AGAINST_MOSAIC = 43, 45
ERROR_RATE = 0.002  # of reads that show a given allele that is not there
MOSAIC_SHAPE = 12  # a mosaic's or a paralog's share of the reads is Beta(1, this)
ALLOWANCE = 10  # which lets a GQ or an MQ of 20 pass
RESPELLING = 25  # bases within which a parent's indel may be the child's allele, written otherwise


class DeNovo(NamedTuple):
    """A child's alleles that the parents were not called with."""

    row: Array
    allele: Array
    quality: Array

    @property
    def is_sure(self) -> Array:
        return self.quality >= LEAST_QUALITY


class _Evidence(NamedTuple):
    """One sample's, on one allele."""

    alts: int  # reads with the allele
    others: int
    gq: int
    without: int  # the least PL of a genotype without the allele
    has_one_copy: bool


def de_novo(calls: Calls, child: Relative, relatives: Relatives) -> DeNovo:
    """Parents who pass a record on must be samples. One that has no call there gives quality 0."""
    rows, alleles = _new_alleles(calls, child) if child.parents else np.empty((2, 0), np.int64)
    if not len(rows):
        return DeNovo(rows, alleles, rows)
    passing = [(relatives[x], own[rows]) for x, own in calls.sources(child) if x is not None]
    of_parents = [(_evidence(calls, parent, rows, alleles), own) for parent, own in passing]
    qualities = [
        min(_in_child(own), _in_parents([found[at] for found, passes in of_parents if passes[at]]))
        for at, own in enumerate(_evidence(calls, child, rows, alleles))
    ]
    quality = np.minimum(qualities, _mapping_quality(calls, rows) + ALLOWANCE)
    quality *= ~_may_be_respelled(calls, child, rows)
    return DeNovo(rows, alleles, quality.clip(0).astype(np.int64))


def _new_alleles(calls: Calls, child: Relative) -> tuple[Array, Array]:
    """The alleles that one mutation explains. A homozygote would need two, or a deletion."""
    rows, alleles = calls.variants_of(child.sample)
    own, has_one_copy = calls.of(child.sample).take(rows), calls.has_one_copy(child)[rows]
    other = np.where(own.alleles[:, 0] == alleles, own.alleles[:, 1], own.alleles[:, 0])
    is_new, has_other = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for parent, passes in calls.sources(child):
        if parent is None:
            is_new &= ~passes[rows]
        else:
            theirs = calls.of(parent).take(rows)
            is_new &= ~passes[rows] | (theirs.copies(alleles) == 0) & (theirs.ploidy <= 2)
            has_other |= (theirs.copies(other) > 0) | ~theirs.is_sure
    is_heterozygous = (own.ploidy == 2) & ~own.is_homozygous & has_other
    fits = np.where(has_one_copy, own.is_homozygous, is_heterozygous)
    is_new &= fits | (calls.kinds[rows] == MITOCHONDRION)
    is_new &= (calls.kinds[rows] != Y) | (child.sex != "XX")
    return rows[is_new], alleles[is_new]


def _evidence(calls: Calls, who: Relative, rows: Array, alleles: Array) -> list[_Evidence]:
    depths, pls = (_lists(calls.entries(key, who.sample).take(rows)) for key in ("AD", "PL"))
    (_, ploidy, gq), has_one_copy = calls.of(who.sample).take(rows), calls.has_one_copy(who)[rows]
    found = []
    for at, allele in enumerate(alleles.tolist()):
        alts = sum(depths[at][allele : allele + 1])
        by_genotype = zip(genotypes_in_order(len(depths[at]), ploidy[at]), pls[at], strict=False)
        without = min(
            (pl for genotype, pl in by_genotype if allele not in genotype), default=gq[at]
        )
        found.append(_Evidence(alts, sum(depths[at]) - alts, gq[at], without, has_one_copy[at]))
    return found


def _lists(entries: pa.Array) -> list[list[int]]:
    """Counts, which are empty or 0 where they are missing."""
    lists = entries.to_pylist() if pa.types.is_list(entries.type) else [None] * len(entries)
    return [[max(count or 0, 0) for count in own or ()] for own in lists]


def _in_child(child: _Evidence) -> float:
    """That the allele is there, and on a whole copy: not in a few reads from elsewhere."""
    alts, others, gq, without, has_one_copy = child
    if has_one_copy:
        by_share = HAPLOID_READ_WORTH * (alts - 2.0 * others)
    else:
        by_share = AGAINST_MINORITY - odds_of_minority(alts, others) if alts else 0
    return min(gq + ALLOWANCE, without - AGAINST_A_VARIANT, by_share)


def _in_parents(parents: Sequence[_Evidence]) -> float:
    """That no parent has the allele, on a copy or in a part of the reads."""

    def limits() -> Iterator[float]:
        for alts, others, gq, _, has_one_copy in parents:
            yield gq + ALLOWANCE
            yield others * (HAPLOID_READ_WORTH if has_one_copy else READ_WORTH)
            yield _against_mosaic(alts, others)
        # The reads of a paralog, or those that slip in a repeat, are in both.
        yield _against_mosaic(sum(x.alts for x in parents), sum(x.others for x in parents))

    return min(limits())


def _against_mosaic(alts: int, others: int) -> float:
    """The odds that a few reads with an allele are mere errors."""
    as_errors = alts * math.log(ERROR_RATE) + others * math.log1p(-ERROR_RATE)
    as_mosaic = math.log(MOSAIC_SHAPE) + math.lgamma(alts + 1) + math.lgamma(others + MOSAIC_SHAPE)
    as_mosaic -= math.lgamma(alts + 1 + others + MOSAIC_SHAPE)
    return AGAINST_MOSAIC + 10 * (as_errors - as_mosaic) / math.log(10)


def _mapping_quality(calls: Calls, rows: Array) -> Array:
    """Where reads map poorly, those with a parent's allele may have gone to another copy."""
    name = f"{schema.INFO}MQ"
    values = calls.table[name].take(rows).to_pylist() if name in calls.table.schema.names else []
    known = [x if isinstance(x, int | float) and x >= 0 else math.inf for x in values]
    return np.array(known or [math.inf] * len(rows), float)


def _may_be_respelled(calls: Calls, child: Relative, rows: Array) -> Array:
    """Whether a parent has an indel close by that the child seems to lack."""
    at, is_near = schema.coordinates(calls.table), np.zeros(len(rows), bool)
    for parent in child.parents:
        theirs, alts = calls.variants_of(parent)
        is_lacking = calls.of(child.sample).take(theirs).copies(alts) == 0
        places = np.sort(at[theirs[is_lacking & calls.is_indel(theirs, alts)]])
        first, last = places.searchsorted([at[rows] - RESPELLING, at[rows] + RESPELLING + 1])
        is_near |= first < last
    return is_near
