"""The value of a VCFBundle."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from propcache.api import cached_property

from gpfdask.engine.tasks import Task, items, tasks
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import GRID, Spans
from gpfdask.variants import schema
from gpfdask.variants.header import VcfHeader


@dataclass(frozen=True)
class VariantSet:
    """A table of `variants/schema.py` for each partition of `info`, in the order of the genome.

    In a gVCF, each cell of the grid lies whole in the table of the partition in which it starts.
    """

    header: VcfHeader
    parts: Sequence[Task]
    info: PartitionInfo

    def near(self, spans: Spans) -> list[Task]:
        """The parts that may hold a record which starts in the spans."""
        if not len(spans.contig):
            return []
        ends = np.array([spans.start[0] - GRID, spans.end[-1] - 1])
        first, last = self.info.rank_at(spans.contig[[0, -1]], ends).tolist()
        return list(self.parts[first : last + 1])


@dataclass(frozen=True)
class SharedParts(Sequence[Task]):
    """The parts of one of several sets, whose tables lie packed in each partition's result.

    Its tasks are made only when they are asked for, since a cohort has one such set for each
    sample. The writer goes to the results themselves.
    """

    results: Sequence[Task]
    item: int

    @cached_property
    def _tasks(self) -> Sequence[Task]:
        return tasks("unpack", schema.unpacked, items(self.results, self.item))

    def __len__(self) -> int:
        return len(self.results)

    def __getitem__(self, index: Any) -> Any:
        return self._tasks[index]
