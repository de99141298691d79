"""What a step for each chunk, or for each key, is given."""

import dataclasses
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa
from propcache.api import cached_property

from gpfdask.bundles.read_set import ReadSet
from gpfdask.errors import PipelineError
from gpfdask.partitions.partition import variants_frame
from gpfdask.reads.blocks import FIELDS, repack, unpack
from gpfdask.reads.schema import RAGGED, Reads


@dataclass
class Chunk:
    """Some of one sample's reads, in no particular order, or a partition's variants."""

    source: Any  # the ReadSet or VariantSet that it is a part of, without the data
    sample: int  # the place of its input among those of the step
    number: int  # among the chunks of all inputs
    rank: int  # among those of its own
    table: pa.Table  # as it is kept
    counts: Counter[Any] = field(default_factory=Counter)  # summed into the record of the run

    @property
    def header(self) -> Any:
        return self.source.header

    @cached_property
    def reads(self) -> Reads:
        return self.reads_with(RAGGED)

    @cached_property
    def variants(self) -> pd.DataFrame:
        """A row for each record, as in `VCFBundle.to_pandas()`."""
        return variants_frame(self.table, self.header)

    def reads_with(self, columns: Collection[str]) -> Reads:
        """The reads with their numbers and these other columns. The rest may be left empty."""
        if not isinstance(self.source, ReadSet):
            raise PipelineError("this input holds variants, not reads")
        return unpack(self.table, self.source.packing, columns)

    def repacked(self, reads: Reads, columns: Collection[str]) -> "Chunk":
        """The same rows, with the numbers and these other columns taken from `reads`."""
        table = repack(self.table, reads, self.source.packing, [FIELDS, *columns])
        return dataclasses.replace(self, table=table)


@dataclass
class KeyGroup:
    """All of one sample's rows for some of the keys."""

    source: Any
    sample: int
    table: pa.Table
    counts: Counter[Any] = field(default_factory=Counter)  # summed into the record of the run

    @property
    def header(self) -> Any:
        return self.source.header

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.table.to_pandas()
