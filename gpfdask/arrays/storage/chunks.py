"""Reads and writes the datasets of h5py and Zarr.

h5py holds one lock for all files, under which it would also inflate and deflate. So chunks of
gzip, the usual filter, pass through it as they are stored, and are coded here, in parallel. A
local dataset without chunks is mapped.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import dask
import deflate
import h5py
import numpy as np

from gpfdask.arrays.block import Array, Shape, as_slice, take
from gpfdask.arrays.grids import block_shape
from gpfdask.arrays.storage.shuffling import unshuffle

Key = slice | Array  # without a step, or increasing

GZIP, SHUFFLE = h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE
NUMBERS = np.typecodes["AllInteger"] + "efd"  # of at most 8 bytes
LEVEL = 2
FILTERS = {"compression": "gzip", "compression_opts": LEVEL, "shuffle": True}
PIECE_CELLS = 1 << 17  # that are read at once from a dataset without chunks


class Piece(NamedTuple):
    """Along one axis, what is wanted of one chunk."""

    origin: int
    wanted: Key  # counted from the origin
    place: slice  # among all that is wanted


def read(dataset: Any, keys: Sequence[Key]) -> Array:
    """The cross product of the keys, in this machine's byte order."""
    native = dataset.dtype.newbyteorder("=")
    if not isinstance(dataset, h5py.Dataset):
        return dataset.oindex[tuple(keys)].astype(native, copy=False)
    filters, is_plain = _filters(dataset), dataset.dtype.char in NUMBERS
    if is_plain and (mapped := _mapped(dataset)) is not None:
        return np.array(take(mapped, keys), native)

    is_coded_here = is_plain and dataset.chunks and filters in ([], [GZIP], [SHUFFLE, GZIP])
    shape = dataset.chunks or block_shape(dataset.shape, PIECE_CELLS, "last")
    axes = [list(_pieces(key, length)) for key, length in zip(keys, shape, strict=True)]
    values = np.empty([own[-1].place.stop if own else 0 for own in axes], native)
    for pieces in itertools.product(*axes):
        origin, wanted, place = zip(*pieces, strict=True)
        chunk = _decoded(dataset, origin, filters) if is_coded_here else None
        if chunk is None:
            chunk = dataset[tuple(map(slice, origin, np.add(origin, shape)))]
        values[place] = take(chunk, wanted)
    return values


def write(dataset: Any, start: Shape, block: Array) -> None:
    """Into a dataset that has FILTERS, or one of Zarr."""
    box = tuple(map(slice, start, np.add(start, block.shape).tolist()))
    if not block.size:
        return
    if not isinstance(dataset, h5py.Dataset):
        dataset[box] = block
        return
    shape, lengths, whole = dataset.chunks, dataset.shape, {}
    for pieces in itertools.product(*map(_pieces, box, shape)):
        origin, _, place = zip(*pieces, strict=True)
        part = block[place]
        if part.shape == tuple(np.minimum(shape, np.subtract(lengths, origin))):
            whole[origin] = dask.delayed(functools.partial(_deflated, part, shape))()
        else:
            corner = np.add(start, [side.start for side in place])
            dataset[tuple(map(slice, corner, corner + part.shape))] = part
    for origin, content in zip(
        whole, dask.compute(*whole.values(), scheduler="threads"), strict=True
    ):
        dataset.id.write_direct_chunk(origin, content)


def _pieces(key: Key, length: int) -> Iterator[Piece]:
    if isinstance(key, slice):
        for origin in range(key.start - key.start % length, key.stop, length):
            first, end = max(origin, key.start), min(origin + length, key.stop)
            wanted = slice(first - origin, end - origin)
            yield Piece(origin, wanted, slice(first - key.start, end - key.start))
        return
    cuts = [0, *np.flatnonzero(np.diff(key // length)) + 1, len(key)]
    for first, end in itertools.pairwise(cuts):
        origin = int(key[first] - key[first] % length)
        yield Piece(origin, as_slice(key[first:end] - origin), slice(first, end))


def _filters(dataset: h5py.Dataset) -> list[int]:
    settings = dataset.id.get_create_plist()
    return [settings.get_filter(number)[0] for number in range(settings.get_nfilters())]


def _mapped(dataset: h5py.Dataset) -> Array | None:
    """If it lies in one piece in a local file."""
    file, offset = dataset.file, dataset.id.get_offset()
    if dataset.chunks or file.driver != "sec2" or not (offset and dataset.id.get_storage_size()):
        return None
    return np.memmap(file.filename, dataset.dtype, "r", offset, dataset.shape)


def _decoded(dataset: h5py.Dataset, origin: Shape, filters: Sequence[int]) -> Array | None:
    """None for a chunk that was never written, or that skipped a filter."""
    try:
        skipped, content = dataset.id.read_direct_chunk(origin)
    except RuntimeError:
        return None
    if skipped:
        return None
    count, width = math.prod(dataset.chunks), dataset.dtype.itemsize
    content = deflate.zlib_decompress(content, count * width) if filters else content
    values = np.frombuffer(content, np.uint8)
    if SHUFFLE in filters and width > 1:
        planes, values = values.reshape(width, count), np.empty(count, f"<u{width}")
        unshuffle(planes, values)
    return values.view(dataset.dtype).reshape(dataset.chunks)


def _deflated(part: Array, shape: Shape) -> bytes:
    chunk = np.zeros(shape, part.dtype)
    chunk[tuple(map(slice, part.shape))] = part
    planes = chunk.reshape(-1, 1).view(np.uint8).T.copy()
    return bytes(deflate.zlib_compress(planes, LEVEL))
