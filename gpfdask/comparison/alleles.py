"""The alleles that one sample has, from the truth and from the calls."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.reads.ragged import Array, Ragged, hash_rows

TRUTH, CALLS, FILTERED = range(3)  # the sides; filtered calls only explain a missed variant
LONGEST_ALLELE = 1000
NO_GENOTYPE = 0  # as a ploidy

SCHEMA = pa.schema(
    {
        "side": pa.int8(),
        "start": pa.int64(),
        "end": pa.int64(),
        "bases": pa.large_binary(),
        "fills_gap": pa.bool_(),
        "copies": pa.int32(),
        "ploidy": pa.int32(),
        "first_copy": pa.int32(),
        "pos": pa.int32(),
        "qual": pa.float64(),
    }
)


class Alleles(NamedTuple):
    """`bases` replace those from `start` to `end`, which are offsets into the genome."""

    side: Array
    start: Array
    end: Array
    bases: Ragged
    fills_gap: Array  # that before `start`, so that no insertion can be there too
    copies: Array
    ploidy: Array
    first_copy: Array  # which tells 1/0 from 0/1
    pos: Array  # the record's POS
    qual: Array  # infinite if it is missing

    @staticmethod
    def from_arrow(table: pa.Table) -> "Alleles":
        arrays = (
            Ragged.from_arrow(table[name]) if name == "bases" else table[name].to_numpy().copy()
            for name in Alleles._fields
        )
        return Alleles(*arrays)  # type: ignore[arg-type]

    def take(self, rows: Array) -> "Alleles":
        return Alleles(*(column.take(rows) for column in self))  # type: ignore[arg-type]

    def repeated(self) -> Array:
        """Which repeat an earlier one, as where files that overlap have been joined."""
        facts = self.side, self.end, self.pos, self.copies, self.ploidy, self.first_copy
        keys = (hash_rows(self.bases), *facts, self.start)
        order, is_first = in_groups(*keys)
        is_repeat = np.zeros(len(order), bool)
        is_repeat[order] = ~is_first
        return is_repeat


def in_groups(*keys: Array) -> tuple[Array, Array]:
    """The order by the keys, the last one first, and where in it each group of equals starts."""
    order = np.lexsort(keys)
    is_first = np.arange(len(order)) == 0
    for key in keys:
        is_first[1:] |= np.diff(key[order]) != 0
    return order, is_first
