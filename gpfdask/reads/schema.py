"""A batch of reads: one row per SAM record, held as the arrays that kernels work on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.reads.ragged import Array, Ragged, concat_columns

MAX_READ_LENGTH = 1000
NO_QUALITY = 255  # fills the row of a record without qualities, as in BAM

SCHEMA = pa.schema(
    {
        "name": pa.large_string(),
        "flag": pa.uint16(),
        "contig": pa.int32(),
        "pos": pa.int32(),
        "mapq": pa.uint8(),
        "cigar": pa.large_list(pa.uint32()),
        "mate_contig": pa.int32(),
        "mate_pos": pa.int32(),
        "tlen": pa.int32(),
        "seq": pa.large_string(),
        "qual": pa.large_list(pa.uint8()),
        "tags": pa.large_binary(),
        "read_group": pa.int32(),
        "order": pa.int64(),
    }
)
RAGGED = ("name", "cigar", "seq", "qual", "tags")
NUMBERS = {
    field.name: np.dtype(field.type.to_pandas_dtype())
    for field in SCHEMA
    if field.name not in RAGGED
}


class Reads(NamedTuple):
    """The columns of `SCHEMA`. Batches share arrays, so a stage copies a column to change it."""

    name: Ragged
    flag: Array
    contig: Array  # its place in the header, or -1
    pos: Array  # from 0, or -1
    mapq: Array
    cigar: Ragged  # length << 4 | operation, as in BAM
    mate_contig: Array
    mate_pos: Array
    tlen: Array
    seq: Ragged  # upper-case letters
    qual: Ragged  # Phred values, one for each base
    tags: Ragged  # optional fields as in BAM, RG among them
    read_group: Array  # the place of its RG in the header, or -1
    order: Array  # breaks ties: the place in its file or, from FASTQ, the hash of its name

    @staticmethod
    def empty() -> "Reads":
        return Reads.from_arrow(SCHEMA.empty_table())

    @staticmethod
    def concat(batches: Sequence["Reads"]) -> "Reads":
        if len(batches) <= 1:
            return batches[0] if batches else Reads.empty()
        return Reads._make(concat_columns(batches))

    @staticmethod
    def from_arrow(table: pa.Table) -> "Reads":
        columns = table.select(SCHEMA.names).cast(SCHEMA).columns
        return Reads._make(
            column.to_numpy().copy()
            if pa.types.is_integer(column.type)
            else Ragged.from_arrow(column)
            for column in columns
        )

    @property
    def size(self) -> int:
        return len(self.flag)

    @property
    def nbytes(self) -> int:
        parts = (column if isinstance(column, Ragged) else [column] for column in self)
        return sum(array.nbytes for arrays in parts for array in arrays)

    def take(self, rows: Array) -> "Reads":
        """Select rows, by number or by mask."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Reads._make(column.take(rows) for column in self)

    def slice(self, first: int, last: int) -> "Reads":
        return Reads._make(
            column.slice(first, last) if isinstance(column, Ragged) else column[first:last]
            for column in self
        )

    def sorted(self) -> "Reads":
        """In coordinate order, unplaced reads last, whatever order they came in."""
        place = self.contig.astype(np.uint32).astype(np.uint64) << np.uint64(32)
        place |= (self.pos.astype(np.int64) + 1).astype(np.uint64)
        rows = order_by(place, self.order, self.flag)
        return self if np.array_equal(rows, np.arange(self.size)) else self.take(rows)

    def to_arrow(self) -> pa.Table:
        """A view of the same memory."""
        ragged = {
            "name": self.name.to_strings(),
            "cigar": self.cigar.to_lists(),
            "seq": self.seq.to_strings(),
            "qual": self.qual.to_lists(),
            "tags": self.tags.to_binary(),
        }
        return pa.table(self._asdict() | ragged, SCHEMA)

    def to_pandas(self) -> pd.DataFrame:
        return self.to_arrow().to_pandas(types_mapper=pd.ArrowDtype)


def order_by(first: Array, *others: Array) -> Array:
    """The rows that sort by several keys. Few tie in the first, so only those take the slow way."""
    rows = np.argsort(first, kind="stable")
    same = first[rows[1:]] == first[rows[:-1]]
    tied = np.flatnonzero(np.r_[same, False] | np.r_[False, same])
    some = rows[tied]
    rows[tied] = some[np.lexsort([key[some] for key in reversed([first, *others])])]
    return rows
