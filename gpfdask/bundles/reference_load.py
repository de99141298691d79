"""The memory that a partition takes besides its reads: for its known sites, and for its length."""

from dataclasses import dataclass

import numpy as np

from gpfdask.bundles import site_store
from gpfdask.bundles.inputs import loaded_sites
from gpfdask.engine.run import Run
from gpfdask.formats.header import Contigs
from gpfdask.reads.genome import GRID, coordinate
from gpfdask.reads.ragged import Array, offsets_of

BYTES_PER_SITE = 200  # a task's working copies
BYTES_PER_BASE = 1  # a gVCF has a reference block for each 1,000 bases, also without reads
MARK_BYTES = BYTES_PER_SITE * site_store.ONE_IN


@dataclass(frozen=True)
class ReferenceLoad:
    marks: Array  # coordinates in order, each of which stands for MARK_BYTES

    @staticmethod
    def of(contigs: Contigs, run: Run) -> "ReferenceLoad":
        """With all the known sites of the run."""
        origins, step = offsets_of(contigs.lengths), MARK_BYTES // BYTES_PER_BASE
        marks = [_coordinates(np.arange(step // 2, origins[-1], step), origins[:-1], contigs)]
        for (_, reference), store in loaded_sites(run).items():
            if set(contigs.names) <= reference.contigs.keys():  # else they are for other reads
                starts = reference.genome_for(contigs).starts
                marks.append(_coordinates(store.sample, starts, contigs))
        return ReferenceLoad(np.sort(np.concatenate(marks)))

    def between(self, edges: Array) -> Array:
        """The bytes between each two coordinates."""
        return MARK_BYTES * np.diff(np.searchsorted(self.marks, edges))

    def cuts(self, start: int, end: int, most_bytes: float) -> list[int]:
        """Where to cut between two coordinates, into equal parts of at most so many bytes."""
        own = self.marks[slice(*np.searchsorted(self.marks, [start, end]))]
        parts = -(-len(own) // max(int(most_bytes // MARK_BYTES), 1))
        return own[len(own) * np.arange(1, parts) // max(parts, 1)].tolist()


def _coordinates(offsets: Array, origins: Array, contigs: Contigs) -> Array:
    """Of those offsets that lie on the contigs, which start at the origins; on the grid."""
    if not len(origins):
        return np.empty(0, np.int64)
    by_origin = np.argsort(origins, kind="stable")
    contig = by_origin[np.searchsorted(origins[by_origin], offsets, "right") - 1]
    pos = offsets - origins[contig]
    return coordinate(contig, pos // GRID * GRID)[(pos >= 0) & (pos < contigs.lengths[contig])]
