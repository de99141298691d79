"""Copy number in the exomes or panels of a run, which are compared target by target."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole
from gpfdask.structural.depth import batch, gaps
from gpfdask.structural.depth.baselines import SHARED, UNJUDGED, Baselines, ploidy_of
from gpfdask.structural.depth.counting import AMBIGUOUS, DUPLICATE, STARTS, SURE, Counts, Grid
from gpfdask.structural.depth.exons import Exons, levels_of
from gpfdask.structural.depth.findings import Depth, Sample, windows_of
from gpfdask.structural.depth.gc import Composition
from gpfdask.structural.depth.library import EMPTY, ENOUGH, Library
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import Profile, Units
from gpfdask.structural.depth.segments import Search, Segment, find_segments

FEWEST_SAMPLES, MOST_CONTROLS = 10, 24
SKETCHED = 2000  # targets, by which the controls are chosen
FLANK = 50  # bases beside a target, whose GC its fragments have too
NOISY = 0.25  # the relative noise of a usual target, from which a lost copy barely shows
SURE_QUALITY = (0.2, 0.5), (3, 30)  # by that noise, since the tails of much noise are heavier
PRIOR_TARGETS = 64  # the weight of the guess that a sample strays as its batch's model says
TWINNED = 0.1  # the share of ambiguous reads, over which a target has a near copy elsewhere
GAP_WORTH = 20  # independent reads, that a target stands for where only gaps are looked for


class Targets(NamedTuple):
    units: Array  # of the grid
    spans: Spans

    @staticmethod
    def given(grid: Grid) -> "Targets":
        return Targets(grid.bin_count + np.arange(len(grid.targets.contig)), grid.targets)

    @staticmethod
    def inferred(grid: Grid, samples: Sequence[Counts]) -> "Targets":
        """The bins that a third of some samples cover well."""
        votes = np.zeros(grid.bin_count, np.uint8)
        for counts in samples:
            table = counts.table(0, grid.bin_count)
            library = Library.of(table)
            votes += table[:, :STARTS].sum(axis=1) >= max(EMPTY * library.usual, ENOUGH)
        bins = np.flatnonzero(votes > len(samples) // 3)
        return Targets(bins, grid.spans_of(bins))

    def take(self, rows: Array) -> "Targets":
        return Targets(self.units[rows], Spans._make(column[rows] for column in self.spans))

    def with_counts(self, observed: Array, expected: Array) -> Units:
        edges = (coordinate(self.spans.contig, edge) for edge in self.spans[1:])
        return Units(next(edges), next(edges), observed, expected)


def save_counts(number: int, counts: Counts, targets: Targets) -> Array:
    """Keep a sample's counts where the others' tasks find them, and return a few of them.

    Duplicates count: without them, the counts of deep targets would saturate.
    """
    first = int(targets.units[0])
    table = counts.table(first, int(targets.units[-1]) + 1)[targets.units - first]
    reads = np.array([table[:, SURE] + table[:, DUPLICATE], table[:, AMBIGUOUS]], np.float32)
    np.save(content := io.BytesIO(), reads)
    write_whole(_path(counts.folder, number), content.getbuffer())
    return reads[0, :: -(-len(table) // SKETCHED)].copy()


def choose_controls(sketches: Array, is_tumour: Array) -> list[list[int]]:
    """For each sample, a row of the `sketches`: the others that resemble it most.

    A tumour serves only where others are too few.
    """
    logarithms = np.log(sketches + 0.5)
    for axis in (1, 0, 1):
        logarithms -= np.median(logarithms, axis=axis, keepdims=True)
    logarithms = logarithms.clip(-1, 1)
    squares = (logarithms**2).sum(axis=1)
    distances = squares + squares[:, None] - 2 * logarithms @ logarithms.T
    count = int(np.clip(np.count_nonzero(~is_tumour), FEWEST_SAMPLES, MOST_CONTROLS + 1)) - 1
    ranked = (np.lexsort([row, is_tumour]).tolist() for row in distances)
    return [[other for other in row if other != own][:count] for own, row in enumerate(ranked)]


def compare(
    numbers: Sequence[int], judged: dict[int, Sample], targets: Targets, grid: Grid, genome: Genome
) -> dict[int, Depth]:
    """Judge some of the samples that have the `numbers`, each by all the others."""
    baselines = Baselines.of(grid.contigs, next(iter(judged.values())).ploidy)
    baseline = baselines.at(targets.spans)
    if not len(rows := np.flatnonzero(baseline != UNJUDGED)):
        return dict.fromkeys(judged, Depth())
    targets, is_few = targets.take(rows), len(numbers) < FEWEST_SAMPLES
    tables = [np.load(_path(grid.folder, number))[:, rows] for number in numbers]
    counts = np.column_stack([table.sum(axis=0) if is_few else table[0] for table in tables])
    sure, ambiguous = np.sum(tables, axis=0)
    unique = targets.take(np.flatnonzero(ambiguous <= TWINNED * (sure + ambiguous))).spans
    del tables
    if not is_few:
        contig, start, end = targets.spans
        ends = (end + FLANK).clip(max=genome.lengths[contig])
        gc = Composition.of(genome, Spans(contig, (start - FLANK).clip(0), ends)).gc
        chromosome = np.where(baselines.is_sex_chromosome[contig], baseline[rows], SHARED)
        expected = batch.expect(counts, gc, chromosome)
    depths = {}
    for number, sample in judged.items():
        column, path = numbers.index(number), grid.folder / f"{number}.profile"
        if not len(own := np.flatnonzero(ploidy_of(targets.spans, sample.ploidy))):
            depths[number] = Depth()
        elif is_few:
            some = targets.take(own)
            ratios = gaps.coverage_ratios(np.roll(counts[own], -column, axis=1), some.spans)
            depths[number] = _gaps(ratios, some, genome, path)
        else:
            own = own[expected.reads[own, column] > 0]
            seen, due, variance, by_counting = (table[own, column] for table in (counts, *expected))
            units = targets.take(own).with_counts(seen / due / variance, 1 / variance)
            found = _changes(units, by_counting, sample, genome, path)
            depths[number] = found._replace(segments=_unsure_at_twins(found.segments, unique))
    return depths


def _changes(units: Units, by_counting: Array, sample: Sample, genome: Genome, path: Path) -> Depth:
    if not len(units.start):
        return Depth(remark="too few reads on the targets to tell copy number")
    noise = Noise.of(units.observed, units.expected, sample.floor, least=1)
    # The batch has set each target's variance already, and few targets tell little beyond that.
    trust = len(units.start) / (len(units.start) + PRIOR_TARGETS)
    noise = noise._replace(dispersions=tuple(1 + (x - 1) * trust for x in noise.dispersions))
    usual = float(np.sqrt(noise.dispersions[0] / np.median(units.expected)))
    exons = Exons(units, by_counting, noise)
    search = Search(1, 0, float(np.interp(usual, *SURE_QUALITY)), exons.odds)
    levels = levels_of(exons)
    segments = find_segments(units, levels, noise, sample.ploidy, genome.lengths, search)
    is_noisy = usual > NOISY
    remark = "too few reads, or too unlike the other samples, for short losses and gains to show"
    return Depth(Profile.saved(units, noise, path), segments, windows_of(units), remark * is_noisy)


def _unsure_at_twins(segments: Iterable[Segment], unique: Spans) -> list[Segment]:
    """Only a segment that holds one of the `unique` targets stays sure.

    Where a gene and its pseudogene differ in few bases, a change of one sends reads to the other.
    """
    starts = coordinate(unique.contig, unique.start)

    def holds_one(one: Segment) -> bool:
        edges = (one.contig << 32) + np.array([one.start.pos, one.end.pos])
        return bool(np.ptp(starts.searchsorted(edges)))

    return [one._replace(is_sure=one.is_sure and holds_one(one)) for one in segments]


def _gaps(ratios: Array, targets: Targets, genome: Genome, path: Path) -> Depth:
    rows = np.flatnonzero((ratios[:, 0] <= gaps.EMPTY) | (ratios[:, 0] > gaps.POOR))
    if not len(rows):
        return Depth(remark="most targets have too few reads for a lost one to show")
    worth = np.full(len(rows), GAP_WORTH)
    units = targets.take(rows).with_counts(worth * (ratios[rows, 0] > gaps.POOR), worth)
    profile = Profile.saved(units, Noise((1.0,), 1 / GAP_WORTH), path, only_gaps=True)
    return Depth(profile, gaps.find_gaps(ratios, targets.spans, genome.lengths))


def _path(folder: Path, number: int) -> Path:
    return folder / f"{number}.targets.npy"
