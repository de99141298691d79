"""What a partition process is given."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpfdask.formats.header import SamHeader
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads


@dataclass
class Partition:
    """One sample's reads in one partition, with the reference and the known sites around them."""

    info: PartitionInfo
    rank: int
    header: SamHeader
    reads: Reads  # sorted, with the halo: copies of the neighbours' reads near the edges
    genome: Genome
    load_sites: Callable[[], Sites]
    summary: Any = None  # what the process made of its survey of all partitions
    counts: Counter[str] = field(default_factory=Counter)  # summed into the record of the run
    capped: list[Spans] = field(default_factory=list)  # where the work was bounded

    @property
    def id(self) -> int:
        return int(self.info.ids[self.rank])

    @cached_property
    def spans(self) -> Spans:
        """What it owns of the genome."""
        return self.info.spans(self.rank)

    @cached_property
    def owned(self) -> Array:
        """A mask of the reads that this partition alone is to count or write."""
        return self.info.owners(self.reads) == self.rank

    @cached_property
    def known_sites(self) -> Sites:
        return self.load_sites()

    def owned_reads(self) -> Reads:
        return self.info.owned_by(self.rank, self.reads)
