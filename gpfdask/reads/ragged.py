"""Rows of unequal length, laid out as Arrow lays them out: one buffer, and offsets into it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed, move

Array = np.ndarray


class Ragged(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`. Offsets are int64, and start at 0.

    Both arrays are contiguous and writable, since numba compiles anew for any other kind.
    """

    values: Array
    offsets: Array

    @staticmethod
    def of(rows: Sequence[str | bytes]) -> "Ragged":
        return Ragged.from_arrow(pa.array(rows, pa.large_binary()))

    @staticmethod
    def from_arrow(array: pa.Array | pa.ChunkedArray) -> "Ragged":
        """Copy a column of strings, bytes or lists."""
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if pa.types.is_nested(array.type):
            lengths = pc.list_value_length(array).fill_null(0).to_numpy()
            return Ragged(array.flatten().to_numpy().copy(), offsets_of(lengths))
        array = array.cast(pa.large_binary()).fill_null(b"")
        _, offsets, values = array.buffers()
        offsets = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
        values = np.frombuffer(values or b"", np.uint8)[offsets[0] : offsets[-1]]
        return Ragged(values.copy(), offsets - offsets[0])

    @staticmethod
    def concat(parts: Sequence["Ragged"]) -> "Ragged":
        values = np.concatenate([part.values for part in parts])
        return Ragged(values, offsets_of(np.concatenate([part.lengths for part in parts])))

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def take(self, rows: Array) -> "Ragged":
        starts = self.offsets[rows]
        return gather(self.values, starts, self.offsets[1:][rows] - starts)

    def slice(self, first: int, last: int) -> "Ragged":
        offsets = self.offsets[first : last + 1]
        return Ragged(self.values[offsets[0] : offsets[-1]], offsets - offsets[0])

    def replace(self, rows: Array, new: "Ragged") -> "Ragged":
        """A copy whose row `rows[i]` is row i of `new`."""
        sources = np.arange(self.size)
        sources[rows] = self.size + np.arange(new.size)
        return Ragged.concat([self, new]).take(sources)

    def viewed_as(self, dtype: type[np.generic]) -> "Ragged":
        """The same memory, as values of another size."""
        if self.values.dtype == dtype:
            return self
        values = self.values.view(dtype)
        return Ragged(values, self.offsets * self.values.itemsize // values.itemsize)

    def to_binary(self) -> pa.Array:
        """A view of the rows as Arrow bytes."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.values)]
        return pa.Array.from_buffers(pa.large_binary(), self.size, buffers)

    def to_strings(self) -> pa.Array:
        return self.to_binary().cast(pa.large_string())

    def to_lists(self) -> pa.Array:
        return pa.LargeListArray.from_arrays(self.offsets, self.values)


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def concat_columns(batches: Iterable[Iterable[Any]]) -> Iterator[Any]:
    """Join batches that have the same columns, each an array or ragged."""
    for parts in zip(*batches, strict=True):
        yield Ragged.concat(parts) if isinstance(parts[0], Ragged) else np.concatenate(parts)


def gather(values: Array, starts: Array, lengths: Array) -> Ragged:
    """The rows `values[starts[i]:][:lengths[i]]`, which must lie inside `values`."""
    offsets = offsets_of(lengths)
    rows = Ragged(np.empty(offsets[-1], values.dtype), offsets)
    _fill_rows(rows, np.ascontiguousarray(values), np.ascontiguousarray(starts, np.int64))
    return rows


def join(*columns: Ragged) -> Ragged:
    """Each row of the first column of bytes, followed by the same row of the others."""
    nothing = pa.scalar(b"", pa.large_binary())
    arrays = [column.to_binary() for column in columns]
    return Ragged.from_arrow(pc.binary_join_element_wise(*arrays, nothing))


@helper
def row(ragged: Ragged, index: int) -> Array:
    return ragged.values[ragged.offsets[index] : ragged.offsets[index + 1]]


@helper
def copy(target: Array, source: Array) -> None:
    """`target[:len(source)] = source`, which numba compiles far slower and runs slower too."""
    for index in range(len(source)):
        target[index] = source[index]


@helper
def equal(first: Array, second: Array) -> bool:
    if len(first) != len(second):
        return False
    for index in range(len(first)):  # noqa: SIM110 (numba has no generator expressions)
        if first[index] != second[index]:
            return False
    return True


@helper
def hash_bytes(text: Array) -> int:
    """A hash from 0 to 2^63, the same on every machine: FNV-1a, then a final mix."""
    state = np.uint64(0xCBF29CE484222325)
    for byte in text:
        state = (state ^ np.uint64(byte)) * np.uint64(0x100000001B3)
    state = (state ^ (state >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return np.int64((state ^ (state >> np.uint64(29))) >> np.uint64(1))  # type: ignore[return-value]


@kernel
def hash_rows(ragged: Ragged) -> Array:
    hashes = np.empty(len(ragged.offsets) - 1, np.int64)
    for index in range(len(hashes)):
        hashes[index] = hash_bytes(row(ragged, index))
    return hashes


@kernel
def _fill_rows(rows: Ragged, values: Array, starts: Array) -> None:
    rows, values = borrowed((rows, values))
    for index in range(len(starts)):
        move(row(rows, index), values[starts[index] :])
