"""Copy number in the exomes or panels of a run, which are compared target by target."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.storage.files import write_whole
from gpfdask.structural.depth import batch, gaps
from gpfdask.structural.depth.baselines import SHARED, UNJUDGED, Baselines, ploidy_of
from gpfdask.structural.depth.counting import AMBIGUOUS, DUPLICATE, STARTS, SURE, Counts, Grid
from gpfdask.structural.depth.findings import Depth, Sample, windows_of
from gpfdask.structural.depth.gc import Composition
from gpfdask.structural.depth.levels import Levels
from gpfdask.structural.depth.library import EMPTY, ENOUGH, Library
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import Profile, Units
from gpfdask.structural.depth.segments import IN_TARGETS, find_segments

FEWEST_SAMPLES, MOST_CONTROLS = 10, 24
SKETCHED = 2000  # targets, by which the controls are chosen
FLANK = 50  # bases beside a target, whose GC its fragments have too
NOISY = 0.25  # the relative noise of a usual target, from which a lost copy barely shows
DOUBTS = (0.2, 0.5), (0, 27)  # by that noise, the further quality to pass: its tails are heavier
LENIENCE = 7  # of the search, since an event has few targets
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
    numbers: Sequence[int], sample: Sample, targets: Targets, grid: Grid, genome: Genome
) -> Depth:
    """Judge the sample of the first of the `numbers` by the controls, which are the others."""
    baselines = Baselines.of(grid.contigs, sample.ploidy)
    baseline = baselines.at(targets.spans)
    rows = np.flatnonzero((baseline != UNJUDGED) & (ploidy_of(targets.spans, sample.ploidy) > 0))
    targets, path = targets.take(rows), grid.folder / f"{numbers[0]}.profile"
    if not len(rows):
        return Depth()
    files = [_path(grid.folder, number) for number in numbers]
    if len(numbers) < FEWEST_SAMPLES:
        counts = np.column_stack([np.load(file).sum(axis=0)[rows] for file in files])
        return _gaps(gaps.coverage_ratios(counts, targets.spans), targets, genome, path)
    counts = np.column_stack([np.load(file)[0, rows] for file in files])
    contig, start, end = targets.spans
    around = Spans(contig, (start - FLANK).clip(0), (end + FLANK).clip(max=genome.lengths[contig]))
    chromosome = np.where(baselines.is_sex_chromosome[contig], baseline[rows], SHARED)
    found = batch.expect(counts, Composition.of(genome, around).gc, chromosome)
    if not len(found.targets):
        return Depth(remark="too few reads on the targets to tell copy number")
    ratio = counts[found.targets, 0] / found.reads
    units = targets.take(found.targets).with_counts(ratio / found.variance, 1 / found.variance)
    noise = Noise.of(units.observed, units.expected, sample.floor, least=1)
    is_empty = ratio < gaps.POOR
    levels = Levels.of(units, noise, is_empty != np.roll(is_empty, 1), LENIENCE)
    usual = float(np.sqrt(np.median(found.variance) * noise.dispersions[0]))
    doubt = float(np.interp(usual, *DOUBTS))
    search = IN_TARGETS._replace(sure_quality=IN_TARGETS.sure_quality + doubt)
    segments = find_segments(units, levels, noise, sample.ploidy, genome.lengths, search)
    is_noisy = usual > NOISY
    remark = "too few reads, or too unlike the other samples, for short losses and gains to show"
    return Depth(Profile.saved(units, noise, path), segments, windows_of(units), remark * is_noisy)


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
