"""Turns the counts of a run's samples into their profiles, in a task for each sample."""

from collections.abc import Sequence
from typing import NamedTuple

from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Genome
from gpfdask.structural.depth import shotgun
from gpfdask.structural.depth.baselines import Ploidy
from gpfdask.structural.depth.counting import Counts, Grid
from gpfdask.structural.depth.library import Library
from gpfdask.structural.depth.noise import Noise
from gpfdask.structural.depth.profile import Profile

FLOOR, FLOOR_OF_A_TUMOUR = 0.02, 0.01  # changes of depth are looked for down to some four times it
UNKNOWN = Profile(Noise((1.0,), FLOOR))


class Sample(NamedTuple):
    name: str
    counts: Counts  # of all partitions
    ploidy: Ploidy
    is_tumour: bool = False


class Depth(NamedTuple):
    """What depth shows of one sample. It is small enough to send to every task."""

    profile: Profile


def measure(samples: Sequence[Sample], grid: Grid, reference: Reference, run: Run) -> list[Depth]:
    """Model each sample's depth on the workers."""
    rows = range(len(samples)), samples, shared(grid), shared(reference)
    return run.gather("model depth", tasks("model depth", _on_a_worker, *rows))


def _on_a_worker(number: int, sample: Sample, grid: Grid, reference: Reference) -> Depth:
    return measure_alone(number, sample, grid, reference.genome_for(grid.contigs))


def measure_alone(number: int, sample: Sample, grid: Grid, genome: Genome) -> Depth:
    table = sample.counts.table(0, grid.bin_count)
    library, floor = Library.of(table), FLOOR_OF_A_TUMOUR if sample.is_tumour else FLOOR
    if not library.is_shotgun:
        return Depth(UNKNOWN)
    if not (found := shotgun.model(table, library, grid, genome, sample.ploidy, floor)):
        return Depth(UNKNOWN)
    return Depth(Profile.saved(found.units, found.noise, grid.folder / f"{number}.profile", True))
