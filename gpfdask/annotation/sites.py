"""The few columns of a table of variants that annotation looks at."""

import mmap
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.genome import Genome, Spans
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema
from gpfdask.variants.schema import column


class Sites(NamedTuple):
    contig: Array  # its number in the reference, or -1
    pos: Array  # from 0
    end: Array
    ref: pa.Array
    alt: pa.Array  # lists

    @staticmethod
    def of(table: pa.Table, contig: Array) -> "Sites":
        pos, alleles = table["pos"].to_numpy().astype(np.int64), ("ref", "alt")
        ref, alt = (column(table, name) for name in alleles)
        return Sites(contig.astype(np.int64), pos, schema.ends(table), ref, alt)

    @property
    def size(self) -> int:
        return len(self.pos)

    @property
    def alt_rows(self) -> Array:
        """The record of each ALT allele."""
        return np.arange(self.size).repeat(schema.lengths_of(self.alt))

    def is_inside(self, genome: Genome) -> Array:
        """Which have their whole REF within a contig of the reference."""
        last = self.pos + pc.binary_length(self.ref).to_numpy()
        return (self.contig >= 0) & (self.pos >= 0) & (last <= genome.lengths[self.contig])

    def overlap(self, spans: Spans) -> Array:
        return overlap(spans, self.contig, self.pos, self.end)


def release_pages(genome: Genome) -> None:
    """Unmap what was read of the genome. It stays cached, but no longer counts as our memory."""
    cast(Any, genome.bases.base).obj.madvise(mmap.MADV_DONTNEED)
