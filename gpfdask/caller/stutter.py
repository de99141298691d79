"""Judges an indel in a long repeat anew, since PCR may have changed most molecules there.

The pair-HMM allows for the slips that a sample's other repeats show. But a panel has few long ones,
and heavy stutter looks like a variant to that survey. So here the repeat's own rate is left open,
as far as the sample's other repeats of that length have not been found stable.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.caller import genotypes
from gpfdask.caller.ladders import RULED_OUT, Ladder, genotypes_of
from gpfdask.caller.likelihoods import LEAST_YIELD
from gpfdask.caller.molecule_chances import molecule_chances
from gpfdask.caller.sample_columns import MOST_GQ
from gpfdask.caller.sites import (
    NO_LIMIT,
    Allele,
    Backgrounds,
    Genotyper,
    Judgement,
    haplotypes_of,
    with_non_ref,
)
from gpfdask.haplotypes.events import Event, extent_end, unit_of
from gpfdask.haplotypes.repeats import PERIODS
from gpfdask.haplotypes.str_error_model import LONGEST
from gpfdask.reads.ragged import Array

FEWEST_COPIES = 10  # with fewer, too few molecules slip to pass for an allele
STEPS = range(-4, 3)  # the units by which an allele's reads may differ from it


@dataclass(frozen=True)
class Repeat:
    start: int
    unit: bytes
    copies: int  # in the reference

    @staticmethod
    def changed_by(alleles: Sequence[Allele], genome: memoryview) -> "Repeat | None":
        """The long repeat of which one of a site's alleles gains or loses units, if any."""
        indels = (a.events[0] for a in alleles if len(a.events) == 1 and not a.is_deleted)
        for indel in indels:
            if indel.growth and len(unit := unit_of(indel, genome)) <= PERIODS:
                copies = (extent_end(indel, genome) - indel.start) // len(unit)
                if copies + max(indel.growth, 0) // len(unit) >= FEWEST_COPIES:
                    return Repeat(indel.start, unit, copies)
        return None

    def with_copies(self, copies: int) -> Allele:
        gained = copies - self.copies
        end = self.start + max(-gained, 0) * len(self.unit)
        return Allele((Event(self.start, end, self.unit * gained),) if gained else ())

    def copies_in(self, allele: Allele) -> int | None:
        """None for an allele that is another kind of change."""
        copies = self.copies + allele.growth // len(self.unit)
        return copies if copies >= 0 and allele == self.with_copies(copies) else None


def allow_for_stutter(
    stability: Array, genotyper: Genotyper, found: Judgement, others: Backgrounds
) -> Judgement:
    """Weigh a site's genotypes again, and drop the alleles that are stutter in all samples."""
    if not (repeat := Repeat.changed_by(found.alleles, genotyper.pool.genome)):
        return found
    copies = list(map(repeat.copies_in, found.alleles))
    alleles = [own for own in copies if own is not None]
    doubts = 1 - stability[:, min(max(alleles), LONGEST)]
    if not doubts.any():
        return found
    lengths = tuple(sorted({max(own + step, 0) for own in alleles for step in STEPS}))
    ladder = list(dict.fromkeys([*map(repeat.with_copies, lengths), *found.alleles]))
    genotyper.pool.numbers([h for rung in ladder for h in haplotypes_of(rung, others)])  # at once
    logs = [genotyper.logs_of(rung, others) for rung in ladder]
    rungs, growth = list(map(ladder.index, found.alleles)), genotyper.growth(ladder)
    is_kept = np.array([own in (None, repeat.copies) for own in copies])
    if genotyper.for_gvcf:
        logs.append(with_non_ref(found.logs)[-1])
        rungs, growth, is_kept = [*rungs, len(ladder)], [*growth, 0.0], np.append(is_kept, True)
    everyone = molecule_chances(np.array(logs), genotyper.locus_reads)
    ploidy, bounds = genotyper.ploidy, genotyper.locus_reads.bounds
    pl, limits = found.pl.copy(), np.full(len(ploidy), NO_LIMIT)
    for sample in np.flatnonzero(ploidy * np.diff(bounds)).tolist():
        yields = np.maximum(1 + genotyper.sheared[sample] * np.array(growth), LEAST_YIELD)
        chances = everyone[:, bounds[sample] : bounds[sample + 1]]
        listed = genotypes_of(len(rungs), int(ploidy[sample]))
        own = pl[sample, : len(listed)]
        if doubts[sample]:
            reads = Ladder(lengths, chances, yields, doubts[sample])
            own[:], limit = reads.weigh(own, np.array(rungs)[listed])
            limits[sample] = limit if limit < MOST_GQ else NO_LIMIT
        is_kept[listed[own < RULED_OUT]] = True
    limited = limits if limits.min() < NO_LIMIT else None
    return _only(is_kept, found._replace(pl=pl, limits=limited), genotyper)


def _only(is_kept: Array, found: Judgement, genotyper: Genotyper) -> Judgement:
    """With some of its alleles, and the QUAL that these have by its PL."""
    pl, ploidy = found.pl, genotyper.ploidy
    if not is_kept.all():
        sources = np.tile(np.flatnonzero(is_kept), (len(pl), 1))
        pl = genotypes.remap(pl.ravel(), np.arange(len(pl)) * pl.shape[1], ploidy, sources)
    alleles = list(itertools.compress(found.alleles, is_kept))
    odds = np.array([allele.odds(genotyper.pool.genome) for allele in alleles], float)
    _, qual = genotypes.select_alleles(pl, ploidy, odds, 0.0, len(alleles))
    return Judgement(alleles, found.logs[is_kept[: len(found.logs)]], pl, qual, found.limits)
