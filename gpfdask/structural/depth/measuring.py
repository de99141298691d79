"""Turns the counts of a run's samples into profiles and segments, in tasks for each sample."""

import functools
from collections import ChainMap, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpfdask.clusters.crowding import room_for
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats.fasta import Reference
from gpfdask.messages import some_of
from gpfdask.structural.depth import shotgun, targeted
from gpfdask.structural.depth.baselines import UNJUDGED, Baselines
from gpfdask.structural.depth.counting import AMBIGUOUS, BIN, STARTS, SURE, Grid
from gpfdask.structural.depth.edges import TALL, between, edges_among
from gpfdask.structural.depth.findings import (
    COPY_NUMBER,
    Depth,
    PackedSegments,
    Sample,
    copy_number_table,
    windows_of,
)
from gpfdask.structural.depth.levels import Levels
from gpfdask.structural.depth.library import SLIGHTLY_ENRICHED, Library, is_enriched
from gpfdask.structural.depth.outliers import Outliers
from gpfdask.structural.depth.piles import Binned
from gpfdask.structural.depth.profile import Profile
from gpfdask.structural.depth.segments import IN_A_TUMOURS_BINS, IN_BINS, find_segments
from gpfdask.structural.depth.targeted import FEWEST_SAMPLES, Targets

INFERRING_SAMPLES = 12  # whose reads show the targets, if none are given
FEWEST_UNITS, FEWEST_READS = 10, 1000  # to tell the kind of a library
BYTES_PER_BIN = 110  # at the peak of a sample's task
BYTES_PER_TARGET = 100  # likewise, for the sample and for each of its controls
NAMED = 3  # samples, in a note


def measure(samples: Sequence[Sample], grid: Grid, reference: Reference, run: Run) -> list[Depth]:
    """Judge each sample's depth on the workers. The run gets its notes, and the table to draw."""
    context = shared(grid), shared(reference)
    size = BYTES_PER_BIN * grid.bin_count
    found = _judge_each(run, size, _alone, range(len(samples)), samples, *context)
    numbers = [number for number, depth in enumerate(found) if depth is None]
    compared = iter(_compare(numbers, [samples[n] for n in numbers], grid, reference, run))
    depths = [next(compared) if depth is None else depth for depth in found]
    remarks = defaultdict[str, list[str]](list)
    for sample, depth in zip(samples, depths, strict=True):
        remarks[depth.remark].append(sample.name)
    for remark in filter(None, remarks):
        run.note(f"Depth of {some_of(remarks[remark], NAMED)}: {remark}")
    if any(len(depth.windows) for depth in depths):
        run.record.tables[COPY_NUMBER] = copy_number_table(samples, depths, grid.contigs)
    return depths


def _judge_each(run: Run, size: int, judge: Callable[..., Any], *columns: Any) -> list[Any]:
    """Run tasks of so many bytes each, which take turns where memory is short."""
    task = functools.partial(_in_turn, size / run.memory.for_all_tasks, judge)
    return _each(run, task, *columns)


def _in_turn(share: float, judge: Callable[..., Any], *arguments: Any) -> Any:
    with room_for(share):
        return judge(*arguments)


def _packed(depth: Depth) -> Depth:
    return depth._replace(segments=PackedSegments(depth.segments))


def _alone(*arguments: Any) -> Depth | None:
    return (depth := judge_alone(*arguments)) and _packed(depth)


def judge_alone(number: int, sample: Sample, grid: Grid, reference: Reference) -> Depth | None:
    """The depth of a shotgun library; None for one that must be compared with others."""
    genome = reference.genome_for(grid.contigs)
    table = sample.counts.table(0, grid.bin_count + len(grid.targets.contig))
    if not sample.is_sheared or np.count_nonzero(table.any(axis=1)) < FEWEST_UNITS:
        return Depth()
    bins, on_targets = table[: grid.bin_count], int(table[grid.bin_count :, :STARTS].sum())
    is_judged = Baselines.of(grid.contigs, sample.ploidy).by_contig != UNJUDGED
    if bins[is_judged.repeat(np.diff(grid.first_bins)), :STARTS].sum() < FEWEST_READS:
        return Depth()
    library = Library.of(bins)
    if library.is_amplified:
        return Depth(remark="not judged, since the reads start in stacks, as those of amplicons do")
    if not library.is_shotgun:  # in a small reference, one plasmid's pile may have most reads
        piles = grid.bins_in(between(edges_among(sample.stacks, bins[:, SURE], grid, TALL)))
        if len(piles) and (rest := Library.of(np.delete(bins, piles, axis=0))).pooled == 1:
            library = rest  # a thinner one may be the reads that a capture let through
    if not library.is_shotgun or is_enriched(bins, on_targets, grid.targets):
        return None
    if not (found := shotgun.model(bins, library, grid, genome, sample.ploidy, sample.floor)):
        return Depth()
    units, noise, is_sloped = found
    edges = edges_among(sample.stacks, bins[:, SURE], grid)
    binned = Binned(bins[:, SURE].copy(), bins[:, AMBIGUOUS].copy(), edges, grid)
    is_captured = is_enriched(bins, on_targets, grid.targets, SLIGHTLY_ENRICHED)
    del table, bins
    outliers = Outliers.of(binned, units, noise, genome, sample.ploidy, is_captured)
    levels = Levels.of(units, noise).without_ramps(units)
    search = IN_A_TUMOURS_BINS if sample.is_tumour else IN_BINS
    segments = find_segments(units, levels, noise, sample.ploidy, genome.lengths, search)
    remarks = ["a slope, as from an origin of replication, was taken out"] * is_sloped
    if library.pooled > 1:
        remarks.append(f"so low that it is judged in bins of {library.pooled * BIN // 1000:,} kb")
    if outliers.remark and not sample.is_tumour:
        remarks.append(outliers.remark)
    profile = Profile.saved(units, noise, grid.folder / f"{number}.profile", is_shotgun=True)
    return Depth(profile, segments, windows_of(units), "; ".join(remarks), outliers)


def _compare(
    numbers: list[int], samples: Sequence[Sample], grid: Grid, reference: Reference, run: Run
) -> list[Depth]:
    if not samples:
        return []
    counts, targets = [sample.counts for sample in samples], Targets.given(grid)
    is_few, names = len(samples) < FEWEST_SAMPLES, some_of([s.name for s in samples], NAMED)
    if not is_few and not len(targets.units):
        some = tuple(counts[:: -(-len(counts) // INFERRING_SAMPLES)])
        (targets,) = _each(run, Targets.inferred, [grid], [some])
    if not len(targets.units) and _is_in_short_contigs(grid):
        run.note(
            f"The depth of {names} cannot show losses or gains, since most of the reference is in"
            f" contigs of under {FEWEST_UNITS * BIN // 1000} kb"
        )
    elif is_few or not len(targets.units):
        run.note(
            f"The reads of {names} lie on targets, so depth cannot show heterozygous losses or"
            f" gains without {FEWEST_SAMPLES} such samples to compare. "
            + (
                "Only targets without any reads are reported, as possible homozygous losses"
                if len(targets.units)
                else "With --intervals, targets without any reads would be reported"
            )
        )
    if not len(targets.units):
        return [Depth()] * len(samples)
    sketches = np.array(_each(run, targeted.save_counts, numbers, counts, shared(targets)))
    controls = targeted.choose_controls(sketches, np.array([s.is_tumour for s in samples]))
    # Samples that are one another's controls share one model, as all do in a batch of usual size.
    groups = defaultdict[tuple[int, ...], dict[int, Sample]](dict)
    for own, others in enumerate(controls):
        groups[tuple(numbers[at] for at in sorted([own, *others]))][numbers[own]] = samples[own]
    size = BYTES_PER_TARGET * len(targets.units) * (len(controls[0]) + 1)
    columns = list(groups), list(groups.values()), *map(shared, (targets, grid, reference))
    depths = ChainMap(*_judge_each(run, size, _compared, *columns))
    return [depths[number] for number in numbers]


def _is_in_short_contigs(grid: Grid) -> bool:
    """Their ends make a shotgun library's depth as uneven as that of targets."""
    lengths = grid.contigs.lengths
    return bool(2 * lengths[lengths < FEWEST_UNITS * BIN].sum() > lengths.sum())


def _compared(
    numbers: Sequence[int],
    judged: dict[int, Sample],
    targets: Targets,
    grid: Grid,
    reference: Reference,
) -> dict[int, Depth]:
    genome = reference.genome_for(grid.contigs)
    depths = targeted.compare(numbers, judged, targets, grid, genome)
    return {number: _packed(depth) for number, depth in depths.items()}


def _each(run: Run, function: Callable[..., Any], *columns: Any) -> list[Any]:
    return run.gather("copy number", tasks("copy number", function, *columns))
