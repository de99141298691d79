"""Where along the genome the memory of partitions goes, to cut them by."""

from dataclasses import dataclass

import numpy as np

from gpfdask.engine.run import Run
from gpfdask.formats.header import Contigs
from gpfdask.inputs import site_store
from gpfdask.inputs.opening import loaded_sites
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import GRID, coordinate
from gpfdask.reads.ragged import Array, offsets_of

BYTES_PER_READ, BYTES_PER_SITE = 2_000, 200  # a task's working copies
BYTES_PER_BASE = 1  # a gVCF has a reference block for each 1,000 bases, also without reads


@dataclass(frozen=True)
class Load:
    """Memory use along the genome, as a mark for every `mark_bytes` of it."""

    marks: Array  # coordinates, in order
    mark_bytes: int

    def by_partition(self, base: PartitionInfo) -> Array:
        """The bytes of each base partition."""
        return self.mark_bytes * np.diff(np.searchsorted(self.marks, base.base_starts))

    def cuts(self, base: PartitionInfo, most_bytes: float) -> dict[int, list[int]]:
        """Where to cut the base partitions that have more, into parts of equal load."""
        bounds = np.searchsorted(self.marks, base.base_starts)
        most, cuts = max(int(most_bytes // self.mark_bytes), 1), {}
        for base_id in np.flatnonzero(np.diff(bounds) > most).tolist():
            own = self.marks[bounds[base_id] : bounds[base_id + 1]]
            parts = -(-len(own) // most)
            cuts[base_id] = own[len(own) * np.arange(1, parts) // parts].tolist()
        return cuts


def reference_load(contigs: Contigs, run: Run) -> Load:
    """What partitions take whatever their reads: for the run's known sites, and for length."""
    mark_bytes = BYTES_PER_SITE * site_store.ONE_IN
    origins, step = offsets_of(contigs.lengths), mark_bytes // BYTES_PER_BASE
    marks = [_coordinates(np.arange(step // 2, origins[-1], step), origins[:-1], contigs)]
    for (_, reference, _), store in loaded_sites(run).items():
        if set(contigs.names) <= reference.contigs.keys():  # else they are for other reads
            marks.append(_coordinates(store.sample, reference.genome_for(contigs).starts, contigs))
    return Load(np.sort(np.concatenate(marks)), mark_bytes)


def all_cuts(one: dict[int, list[int]], other: dict[int, list[int]]) -> dict[int, list[int]]:
    return {base_id: one.get(base_id, []) + other.get(base_id, []) for base_id in one | other}


def _coordinates(offsets: Array, origins: Array, contigs: Contigs) -> Array:
    """Of those offsets that lie on the contigs, which start at the origins; on the grid."""
    if not len(origins):
        return np.empty(0, np.int64)
    by_origin = np.argsort(origins, kind="stable")
    contig = by_origin[np.searchsorted(origins[by_origin], offsets, "right") - 1]
    pos = offsets - origins[contig]
    return coordinate(contig, pos // GRID * GRID)[(pos >= 0) & (pos < contigs.lengths[contig])]
