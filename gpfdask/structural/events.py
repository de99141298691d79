"""Structural events, and how they are made of junctions, genotyped and filtered."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gpfdask.reads.ragged import Array
from gpfdask.structural import genotypes
from gpfdask.structural.breakends import SHORTEST_EVENT, Junction, locate
from gpfdask.structural.depth import Evidence
from gpfdask.structural.genotypes import DECISIVE, Alleles, Genotypes
from gpfdask.structural.libraries import Cohort, Span
from gpfdask.structural.molecules import CountedJunction, ReadCounts
from gpfdask.structural.stacks import NEARBY
from gpfdask.structural.support import BESIDE

DEPTH_DISAGREES, HIGH_DEPTH, LOW_FRACTION = "DepthDisagrees", "HighDepth", "LowFraction"
LOW_MAPQ, LOW_QUAL = "LowMapQ", "LowQual"
NO_JUNCTION, WEAK_DEPTH = "NoJunction", "WeakDepth"
FILTERS = {
    DEPTH_DISAGREES: "The junction is there, but the bases that it implies are not lost or gained",
    HIGH_DEPTH: "A breakend lies in a collapsed repeat, with over four times the usual depth",
    LOW_FRACTION: "Too few molecules have it for any genotype, and no sample with it is a tumour",
    LOW_MAPQ: "No reads are surely placed at one breakend, so that may lie in another repeat",
    LOW_QUAL: "QUAL is under 20",
    NO_JUNCTION: "Only depth shows a short gain outside repeats: maybe a mobile element's origin",
    WEAK_DEPTH: "Only depth shows it, and no more clearly than chance or a failed probe may,"
    " or as a part of a haploid's one copy",
}
STEPS = {"DEL": -1, "DUP": 1}  # in the copies of the span
PRIOR, LEAST_QUAL, PASSING_QUAL, LEAST_MOSAIC_QUAL = 20, 10, 20, 40  # Phred
FOUND_OF_AN_INSERTION = 0.7  # reads that lie mostly within it are not aligned beside it
MOST_DEPTH, AROUND = 4, 1500
INVERSION_SLACK = 1000  # between the ends of its two junctions
WITHIN_READS = 120
SHORTEST_FOLD = 1000  # ends of fragments that fold back on themselves make shorter ones


@dataclass(frozen=True)
class Event:
    """A structural variant, with each sample's call. One that only depth shows has no junctions."""

    kind: str  # DEL, DUP, INS, INV or BND
    contig: int
    start: int  # of the bases that it changes, from 0. An insertion or a breakend has none
    end: int
    genotypes: Genotypes
    qual: float
    filters: tuple[str, ...] = ()
    start_range: tuple[int, int] = (0, 0)  # CIPOS
    end_range: tuple[int, int] = (0, 0)
    depth: Evidence | None = None  # by sample, within a deletion or duplication
    junctions: tuple[Junction, ...] = ()  # the best known first
    counts: ReadCounts | None = None


def events_of(junctions: Iterable[CountedJunction], cohort: Cohort) -> Iterator[Event]:
    """The events that some sample may have."""
    candidates = list(_with_inversions(sorted(junctions, key=lambda one: one.junction)))
    depths = cohort.depths_in(
        span for parts in candidates for span in _looked_at(parts[0].junction)
    )
    for parts in candidates:
        inside, *at_ends = itertools.islice(depths, 3)
        if event := _event(parts, inside, at_ends, cohort):
            yield event


def _looked_at(junction: Junction) -> list[Span]:
    """Where depth bears on a junction: in the bases that it loses or gains, and around each end."""
    (contig, start), (_, end) = ends = locate(junction.first), locate(junction.second)
    around = ((own, max(pos - AROUND, 0), pos + AROUND) for own, pos in ends)
    return [(contig, start, end if junction.kind in STEPS else start), *around]


def _with_inversions(junctions: Sequence[CountedJunction]) -> Iterator[list[CountedJunction]]:
    """Each junction alone, or with the other one of its inversion."""
    inverted = [one for one in junctions if _is_inverted(one.junction)]
    yield from ([one] for one in junctions if not _is_inverted(one.junction))
    rights = [one for one in inverted if one.junction.first > 0]
    alone = []
    for left in inverted[: len(inverted) - len(rights)]:
        first, second = -left.junction.first, -left.junction.second
        slack = min(INVERSION_SLACK, left.junction.distance // 2 + left.junction.spread)
        low, high = (
            bisect.bisect(
                rights, first + side * INVERSION_SLACK, key=lambda one: one.junction.first
            )
            for side in (-1, 1)
        )
        apart = [
            (max(abs(right.first - first), abs(right.second - second)) - right.spread, at)
            for at, right in enumerate((one.junction for one in rights[low:high]), low)
        ]
        if apart and min(apart)[0] <= slack:
            yield sorted([left, rights.pop(min(apart)[1])], key=lambda one: one.junction.spread)
        else:
            alone.append(left)
    for one in alone + rights:
        if _is_within_reads(one.junction) or one.junction.distance >= SHORTEST_FOLD:
            yield [one]


def _is_within_reads(junction: Junction) -> bool:
    """Whether it is of an inversion so short that the reads at one end show all of it."""
    return _is_inverted(junction) and not junction.spread and junction.distance <= WITHIN_READS


def _is_inverted(junction: Junction) -> bool:
    return junction.kind == "BND" and locate(junction.first)[0] == locate(junction.second)[0]


def _event(
    parts: list[CountedJunction], inside: Evidence, at_ends: list[Evidence], cohort: Cohort
) -> Event | None:
    junction, samples = parts[0].junction, cohort.samples
    may_be_fold = len(parts) == 1 and _is_within_reads(junction)
    kind = "INV" if len(parts) == 2 or may_be_fold else junction.kind
    contig, start = locate(junction.first)
    end = start if kind in ("INS", "BND") else locate(junction.second)[1]
    if kind == "INV" and end - start < SHORTEST_EVENT:
        return None
    counts = ReadCounts._make(-(-np.sum([one.counts for one in parts], axis=0) // len(parts)))
    ploidy = cohort.ploidy_at(contig, (start + end) // 2)
    logs, alleles = _by_molecules(junction, counts, ploidy, cohort)
    depth = inside if kind in STEPS else None
    logs, support = _with_depth(logs, depth, kind, ploidy, cohort) if depth else (logs, 0.0)
    if kind == "DUP" and junction.distance <= 2 * BESIDE:
        logs = genotypes.with_local_depth(logs, parts[0].local_depth, ploidy, samples)
    called = Genotypes.of(logs, ploidy)
    # Folded fragments, and poor bases after a run of one base, feign these in a few molecules.
    needs_genotype = may_be_fold or (junction.is_open and not junction.estimate)
    called = called if needs_genotype else called.with_subclones(alleles, samples)
    qual = float(called.odds.sum()) - PRIOR
    if is_mosaic := qual < LEAST_QUAL:
        qual = float((alleles.odds_of_any_fraction * (ploidy > 0)).max()) - PRIOR
        if qual < LEAST_MOSAIC_QUAL or needs_genotype:
            return None
    is_placed = support > DECISIVE or (junction.distance <= NEARBY and not junction.spread)
    fails = {
        DEPTH_DISAGREES: support < -DECISIVE,
        HIGH_DEPTH: kind != "DUP" and any(_is_collapsed_repeat(one, cohort) for one in at_ends),
        LOW_FRACTION: is_mosaic,
        LOW_MAPQ: not is_placed and not any(one.is_anchored for one in parts),
        LOW_QUAL: qual < PASSING_QUAL,
    }
    filters = tuple(name for name, is_failed in fails.items() if is_failed)
    ranges = _range(junction, 0), _range(junction, 0 if kind == "INS" else 1)
    junctions = tuple(one.junction for one in parts)
    return Event(kind, contig, start, end, called, qual, filters, *ranges, depth, junctions, counts)


def _by_molecules(
    junction: Junction, counts: ReadCounts, ploidy: Array, cohort: Cohort
) -> tuple[Array, Alleles]:
    """Log10 likelihoods by sample and copies, and all the molecules.

    Many pairs across a short event or an insertion look like the reference's. So there only the
    reads tell one copy from two, while all molecules tell whether there is any.
    """
    counts = ReadCounts._make(np.array(counts) * [one.is_sheared for one in cohort.samples])
    telling = every = Alleles(
        counts.spanning_reads + counts.spanning_pairs,
        counts.split + counts.paired,
        is_precise=counts.split.sum() > 1 and not junction.is_open,
    )
    if junction.kind == "INS":
        telling = Alleles(counts.spanning_reads, counts.split, FOUND_OF_AN_INSERTION)
    elif junction.fits_between_mates(cohort.reach):
        telling = Alleles(counts.spanning_reads, counts.split)
    logs, of_every = (one.by_copies(ploidy, junction.kind == "DUP") for one in (telling, every))
    logs[:, 0] += _against_it(of_every) - _against_it(logs)
    return logs, every


def _with_depth(
    logs: Array, depth: Evidence, kind: str, ploidy: Array, cohort: Cohort
) -> tuple[Array, float]:
    """The likelihoods with those of depth, and the log10 odds that depth gives for the event.

    A tumour's depth has other causes too, so it can only confirm that there is an event.
    """
    shown = genotypes.by_depth(depth, ploidy, STEPS[kind])
    is_tumour = cohort.is_tumour
    odds = np.where(is_tumour, -_against_it(shown).clip(max=0), -_against_it(shown))
    support = float(odds[_against_it(logs) < 0].sum())
    return logs + shown * ~is_tumour[:, None] * (support >= -DECISIVE), support


def _against_it(logs: Array) -> Array:
    """Log10 odds of no copy against the likeliest number of them."""
    return logs[:, 0] - logs[:, 1:].max(axis=1, initial=-np.inf if logs.shape[1] > 1 else 0)


def _is_collapsed_repeat(depth: Evidence, cohort: Cohort) -> bool:
    """Whether all the normal samples are far too deep somewhere."""
    ratios = depth.ratio[~cohort.is_tumour]
    return bool(len(ratios) and (ratios > MOST_DEPTH).all())


def _range(junction: Junction, end: int) -> tuple[int, int]:
    """How far to the left and to the right a breakend may lie."""
    here = abs((junction.first, junction.second)[end])
    left, right = sorted(abs(cut) - here for cut in junction.cuts(end))
    return left - junction.spread, right + junction.spread
