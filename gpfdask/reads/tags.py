"""Optional fields in BAM's encoding: two letters, a type, and a value. All are well formed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.ragged import Array, Ragged, copy, gather, offsets_of, row

VALUE_SIZES = np.zeros(256, np.int64)
VALUE_SIZES[list(b"AcCsSiIfd")] = 1, 1, 1, 2, 2, 4, 4, 4, 8


def integer_tag(name: str, values: Array, where: Array | None = None) -> Ragged:
    """A column of one tag, in the smallest type that holds each value, as htslib writes it."""
    values = values.astype(np.int64)
    fits = [(values >= 0) & (values < 1 << 8), (values >= 0) & (values < 1 << 16)]
    fields = np.empty(len(values), [("name", "S2"), ("type", "u1"), ("value", "<i4")])
    fields["name"], fields["value"] = name, values
    fields["type"] = np.select(fits, list(b"CS"), ord("i"))
    lengths = (3 + VALUE_SIZES[fields["type"]]) * (True if where is None else where)
    return gather(fields.view(np.uint8), np.arange(len(values)) * fields.itemsize, lengths)


def text_tag(name: str, texts: Ragged, where: Array | None = None) -> Ragged:
    head, end, nothing = (pa.scalar(part, pa.large_binary()) for part in (f"{name}Z", "\0", ""))
    fields = pc.binary_join_element_wise(head, texts.to_binary(), end, nothing)
    return Ragged.from_arrow(fields if where is None else pc.if_else(where, fields, nothing))


def has_tag(tags: Ragged, name: str) -> Array:
    return _locate(tags, _code(name))[1] > 0


def text_values(tags: Ragged, name: str) -> Ragged:
    """The value of a text tag in each row; empty where there is none."""
    starts, lengths = _locate(tags, _code(name))
    if not (is_text := lengths > 0).any():
        return Ragged(tags.values[:0], np.zeros_like(tags.offsets))
    is_text[is_text] = tags.values[starts[is_text] + 2] == ord("Z")
    return gather(tags.values, (starts + 3) * is_text, (lengths - 4) * is_text)


def without_tag(tags: Ragged, name: str, where: Array | None = None) -> Ragged:
    starts, lengths = _locate(tags, _code(name))
    lengths *= True if where is None else where
    if not lengths.any():
        return tags
    ends = starts + lengths
    kept_starts = np.column_stack([tags.offsets[:-1], ends]).ravel()
    kept_ends = np.column_stack([starts, tags.offsets[1:]]).ravel()
    kept = gather(tags.values, kept_starts, kept_ends - kept_starts)
    return Ragged(kept.values, offsets_of(tags.lengths - lengths))


@kernel
def with_tags(tags: Ragged, new: Ragged) -> Ragged:
    """Set each row's `new` tags: in their place if the row has them, else at its end."""
    values = np.empty(len(tags.values) + len(new.values), np.uint8)
    offsets = np.zeros(len(tags.offsets), np.int64)
    for index in range(len(offsets) - 1):
        written = _merge(values[offsets[index] :], row(tags, index), row(new, index))
        offsets[index + 1] = offsets[index] + written
    return Ragged(values[: offsets[-1]], offsets)


@helper
def field_end(fields: Array, start: int) -> int:
    """Where the field at `start` ends."""
    kind, end = fields[start + 2], start + 3
    if kind == ord("B"):
        count = 0
        for byte in range(4):
            count |= int(fields[end + 1 + byte]) << 8 * byte
        return end + 5 + count * VALUE_SIZES[fields[end]]
    if VALUE_SIZES[kind]:
        return end + VALUE_SIZES[kind]
    while fields[end]:
        end += 1
    return end + 1


def _code(name: str) -> int:
    return int.from_bytes(name.encode(), "little")


@helper
def _code_at(fields: Array, start: int) -> int:
    return int(fields[start]) | int(fields[start + 1]) << 8


@helper
def _find(fields: Array, code: int) -> tuple[int, int]:
    """The start and end of a field; an empty range if there is none."""
    start = 0
    while start < len(fields):
        end = field_end(fields, start)
        if _code_at(fields, start) == code:
            return start, end
        start = end
    return start, start


@helper
def _occurs(values: Array, code: int) -> bool:
    """Whether a tag's letters stand anywhere. Most that are asked for do not, and this is quick."""
    first, second, found = np.uint8(code), np.uint8(code >> 8), np.uint8(0)
    following = values[1:]
    for at in range(len(following)):
        found = np.uint8(found | (values[at] == first) & (following[at] == second))
    return bool(found)


@kernel
def _locate(tags: Ragged, code: int) -> tuple[Array, Array]:
    tags = borrowed(tags)
    starts = np.zeros(len(tags.offsets) - 1, np.int64)
    lengths = np.zeros(len(starts), np.int64)
    for index in range(len(starts) if _occurs(tags.values, code) else 0):
        start, end = _find(row(tags, index), code)
        starts[index], lengths[index] = tags.offsets[index] + start, end - start
    return starts, lengths


@helper
def _merge(merged: Array, old: Array, new: Array) -> int:
    if len(new) == 0:
        copy(merged, old)
        return len(old)
    written = start = 0
    while start < len(old):
        end, code = field_end(old, start), _code_at(old, start)
        first, last = _find(new, code)
        is_replaced = last > first and _find(old, code)[0] == start
        field = new[first:last] if is_replaced else old[start:end]
        copy(merged[written:], field)
        written, start = written + len(field), end
    start = 0
    while start < len(new):
        end = field_end(new, start)
        if _find(old, _code_at(new, start))[0] == len(old):
            copy(merged[written:], new[start:end])
            written += end - start
        start = end
    return written
