"""Judges each allele of the tumours, by what all their alleles say of them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.caller.fractions.verdicts import PHRED, SNP_ODDS, WEAK, WRITTEN, Verdict
from gpfdask.caller.somatic.calling import Allele
from gpfdask.caller.somatic.causes import GERMLINE, USUAL, USUAL_NORMAL, Burden
from gpfdask.haplotypes.events import spell, trimmed
from gpfdask.reads.genome import Genome
from gpfdask.reads.ragged import Array

PARTS = 1000  # of a log, so that sums are whole numbers
# Phred, by which mutations may be taken for rarer or commoner than usual. With no upper limit, a
# tumour with many would have as many more false calls.
LEAST_EXCESS, MOST_EXCESS = -3, 10
UNLIKE_THE_REST = 0.05  # of the mutations, which may have any share in the normal
# Bases between two parts of one mutation, and from the start of its first to that of its last.
WIDEST_GAP, WIDEST_CHAIN = 10, 25


class SampleCall(NamedTuple):
    genotype: str | None
    ad: list[int]
    fraction: float
    reasons: tuple[str, ...] | None  # the filters that a tumour fails; None for a normal


class Mutation(NamedTuple):
    contig: int
    pos: int
    alleles: list[str]  # REF and one ALT
    odds: float  # Phred, in the best tumour
    reasons: tuple[str, ...]
    frequency: float | None  # in the germline resource
    may_be_foreign: bool  # it passes, though another person's reads would explain it
    is_bounded: bool  # in some patient, its locus has more alleles than could be tried
    samples: dict[str, SampleCall]


def tallied(alleles: Iterable[Allele], tumours: Mapping[str, int]) -> Array:
    """By tumour: the mutations that pass as usual, and the logs of each of TUMOUR_IN_NORMAL."""
    sums = np.zeros((len(tumours), 1 + len(USUAL_NORMAL)), np.int64)
    for allele in alleles:
        for name, (_, _, likelihoods, signs) in allele.samples.items():
            if likelihoods and not signs:
                logs = np.round(PARTS * likelihoods.by_tumour_in_normal).astype(np.int64)
                sums[tumours[name]] += np.r_[not likelihoods.verdict(USUAL).reasons, logs]
    return sums


def burden_of(sums: Array, bases: int) -> Burden:
    """From a tumour's row of `tallied`, and the bases at which it has reads enough."""
    expected = 3 * bases * 10 ** (-SNP_ODDS / 10)
    excess = np.clip(PHRED * math.log((sums[0] + 1) / (expected + 1)), LEAST_EXCESS, MOST_EXCESS)
    chances = USUAL_NORMAL * np.exp((sums[1:] - sums[1:].max()) / PARTS)
    chances *= (1 - UNLIKE_THE_REST) / chances.sum()
    return Burden(float(excess / PHRED), chances + UNLIKE_THE_REST * USUAL_NORMAL)


def mutations_of(
    alleles: Sequence[Allele], burdens: Mapping[str, Burden], genome: Genome
) -> list[Mutation]:
    """In order, with the nearby changes of the same haplotypes joined into one."""
    chains: list[list[Mutation]] = []
    latest: dict[Hashable, list[Mutation]] = {}  # by the samples and haplotypes that have it
    for allele in alleles:
        new, key = _judged(allele, burdens), (*allele.samples, allele.carriers)
        if key not in latest or not _are_one(latest[key][-1], new):
            latest[key] = []
            chains.append(latest[key])
        latest[key].append(new)
    return _merged(one for chain in chains for one in _joined(chain, genome))


def _judged(allele: Allele, burdens: Mapping[str, Burden]) -> Mutation:
    def verdicts(is_in_another_tumour: bool) -> dict[str, Verdict]:
        return {
            name: seen.likelihoods.verdict(burdens[name], is_in_another_tumour).doubted(*seen.signs)
            for name, seen in allele.samples.items()
            if seen.likelihoods
        }

    best = max(verdicts(False).values(), key=lambda own: (not own.reasons, own.odds))
    found, calls = verdicts(not best.reasons), {}
    for name, (ad, fraction, *_) in allele.samples.items():
        if own := found.get(name):
            genotype, reasons = _genotype(own, best, ad), own.reasons if ad[1] else (WEAK,)
        else:
            genotype, reasons = None if GERMLINE in best.reasons else "0/0", None
        calls[name] = SampleCall(genotype if any(ad) else None, ad, fraction, reasons)
    may_be_foreign = not best.reasons and all(
        seen.likelihoods.may_be_foreign(burdens[name])
        for name, seen in allele.samples.items()
        if seen.likelihoods and not found[name].reasons
    )
    flags = may_be_foreign, allele.is_bounded
    return Mutation(*allele[:3], best.odds, best.reasons, allele.frequency, *flags, calls)


def _genotype(own: Verdict, best: Verdict, ad: list[int]) -> str | None:
    """A tumour has ALT if it fares as the record does. Else ALT is absent, or in doubt."""
    if ad[1] and own.reasons == best.reasons and own.odds >= min(best.odds, WRITTEN):
        return "0/1"
    return "0/0" if not ad[1] or own.odds < WRITTEN else None


def _are_one(first: Mutation, second: Mutation) -> bool:
    """Whether two changes on the same reads are bases that touch, or parts of a complex indel."""
    gap = second.pos - first.pos - len(first.alleles[0])
    if all(len(ref) == len(alt) for ref, alt in (first.alleles, second.alleles)):
        return gap == 0
    is_near = 0 <= gap <= WIDEST_GAP and second.pos - first.pos <= WIDEST_CHAIN
    return is_near and first.reasons == second.reasons


def _joined(parts: list[Mutation], genome: Genome) -> list[Mutation]:
    """Make one record of the parts, since each alone would tell of a protein that no cell has.

    It passes if one part does: a catalogue that lists one base of an MNV does not list the MNV.
    """
    first, last = parts[0], parts[-1]
    if len(parts) == 1 or last.pos - first.pos > WIDEST_CHAIN:
        return parts
    origin, bases = int(genome.starts[first.contig]), genome.bases.data
    start, end = origin + first.pos, origin + last.pos + len(last.alleles[0])
    events = [trimmed(origin + x.pos, x.alleles[0].encode(), x.alleles[1].encode()) for x in parts]
    whole = trimmed(start, bytes(bases[start:end]), spell(events, bases, start, end))
    start = whole.start if whole.bases and whole.end > whole.start else whole.anchor
    ref, alt = (spell(own, bases, start, whole.end).decode() for own in ([], [whole]))
    best = min(parts, key=lambda one: len(one.reasons))
    odds = min(one.odds for one in parts if one.reasons == best.reasons)
    return [best._replace(pos=start - origin, alleles=[ref, alt], odds=odds)]


def _merged(mutations: Iterable[Mutation]) -> list[Mutation]:
    """One for each allele, which fares as in the patient who has it best."""
    alike = defaultdict[tuple[int, int, str, str], list[Mutation]](list)
    for one in mutations:
        alike[one.contig, one.pos, one.alleles[0], one.alleles[1]].append(one)
    return [
        max(own, key=lambda one: (not one.reasons, one.odds))._replace(
            is_bounded=any(one.is_bounded for one in own),
            samples={name: call for one in own for name, call in one.samples.items()},
        )
        for _, own in sorted(alike.items())
    ]
