"""What a partition process is given."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
from propcache.api import cached_property

from gpfdask.errors import PipelineError
from gpfdask.partitions.partition_info import PartitionInfo
from gpfdask.reads.genome import Genome, Sites, Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.variants import frames
from gpfdask.variants.header import VcfHeader


@dataclass
class Partition:
    """One input's reads or variants in one partition, with the reference and the known sites."""

    info: PartitionInfo
    rank: int
    header: Any  # a SamHeader or, with variants, a VcfHeader
    reads: Reads  # sorted, with the halo: copies of the neighbours' reads near the edges
    genome: Genome
    load_sites: Callable[[], Sites]
    summary: Any = None  # what the process made of its survey of all partitions
    counts: Counter[str] = field(default_factory=Counter)  # summed into the record of the run
    capped: list[Spans] = field(default_factory=list)  # where the work was bounded
    table: pa.Table | None = None  # the variants, with their halo
    has_halo: bool = True  # of variants. Without one, a gVCF's last records may lie past the spans
    input: int = 0  # its place among the inputs of the process
    load_owned: Callable[[], Reads] | None = None  # if they are at hand already
    load_unthinned: Callable[[], Reads] = Reads.empty  # all that it owns, however deep they lie

    @property
    def id(self) -> int:
        return int(self.info.ids[self.rank])

    @cached_property
    def spans(self) -> Spans:
        """What it owns of the genome."""
        return self.info.spans(self.rank)

    @cached_property
    def owned(self) -> Array:
        """A mask of the reads, or variants, that this partition alone is to count or write."""
        if self.table is None:
            return self.info.is_owned(self.rank, self.reads)
        contig, pos = self.table["contig"].to_numpy(), self.table["pos"].to_numpy()
        return self.spans.contain(contig, pos) | (not self.has_halo)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """A row for each record, as in `VCFBundle.to_pandas()`."""
        return variants_frame(self.table, self.header)

    @cached_property
    def known_sites(self) -> Sites:
        return self.load_sites()

    def owned_reads(self) -> Reads:
        return self.load_owned() if self.load_owned else self.info.owned_by(self.rank, self.reads)


def variants_frame(table: pa.Table | None, header: object) -> pd.DataFrame:
    if not isinstance(header, VcfHeader):
        raise PipelineError("this input holds reads, not variants")
    return frames.to_frame(table, header)
