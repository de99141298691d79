"""Reads' tags as text and as typed columns, and back to BAM's encoding, bit for bit.

The text is SAM's, with two additions where that would lose something. An integer that is not
stored in the type that htslib chooses keeps BAM's letter, as in NM:c:0. A field that SAM cannot
spell, such as text with a tab, is given in hexadecimal after the type "?".
"""

import re
import struct
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array, Ragged, offsets_of
from gpfdask.reads.tags import field_end, with_tags, without_tag

NAME = re.compile(r"[A-Za-z][A-Za-z0-9]")
FORMATS = {"c": "b", "C": "B", "s": "h", "S": "H", "i": "i", "I": "I", "f": "f", "d": "d"}
TYPES = {"i": pa.int64(), "f": pa.float64(), "Z": pa.string()}
WIDE = "j"  # stands for BAM's "i", which in SAM means any integer


def to_text(tags: Ragged) -> pa.Array:
    """Each read's tags, separated by tabs."""
    fields = _fields(tags)
    distinct = fields.to_binary().dictionary_encode()
    texts = pa.array(map(_spelled, distinct.dictionary.to_pylist()), pa.large_string())
    firsts = fields.offsets.searchsorted(tags.offsets)
    lists = pa.LargeListArray.from_arrays(firsts, texts.take(distinct.indices))
    return pc.binary_join(lists, pa.scalar("\t", pa.large_string()))


def from_text(texts: pa.Array) -> Ragged:
    lists = pc.split_pattern(pc.if_else(pc.equal(texts, ""), None, texts), "\t")
    distinct = lists.flatten().dictionary_encode()
    encoded = Ragged.of(list(map(_checked_field, distinct.dictionary.to_pylist())))
    fields = encoded.take(distinct.indices.to_numpy())
    firsts = offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy())
    return Ragged(fields.values, fields.offsets[firsts])


def to_column(tags: Ragged, name: str, kind: str) -> pa.Array:
    """One tag of each read, as one of the `TYPES`; null where a read lacks it."""
    values, places = _values(tags, name)
    for value in values:
        if not _suits(value, kind):
            right = "Z" if isinstance(value, str) else "i" if isinstance(value, int) else "f"
            raise InputError(f"a read's tag {name} is {value!r}: ask for it as '{name}:{right}'")
    return pa.array(values, TYPES[kind]).take(places)


def with_column(tags: Ragged, name: str, column: pa.Array) -> Ragged:
    """Set a tag, or remove it where the column is null. Equal values keep their bytes.

    A whole number in a column of float64 becomes an integer: pandas gives integers that type in
    those partitions where one is missing.
    """
    may_be_whole = pa.types.is_float64(column.type)
    is_whole = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
    kind = "i" if is_whole else "f" if pa.types.is_floating(column.type) else "Z"
    column, (values, places) = column.cast(TYPES[kind]), _values(tags, name)
    old = pa.array([v if _suits(v, kind) else None for v in values], TYPES[kind]).take(places)
    is_changed = pc.not_equal(column, old).fill_null(True)
    distinct = pc.if_else(is_changed, column, None).dictionary_encode()
    fields = [
        _checked_field(f"{name}:i:{v:.0f}" if may_be_whole and _is_int(v) else f"{name}:{kind}:{v}")
        for v in distinct.dictionary.to_pylist()
    ]
    new = Ragged.from_arrow(pa.array(fields, pa.large_binary()).take(distinct.indices))
    is_removed = np.asarray(column.is_null())
    if kind == "f":  # a frame does not tell NaN from no value
        is_removed = is_removed & ~np.asarray(pc.is_nan(old).fill_null(False))
    return with_tags(without_tag(tags, name, is_removed), new)


def _is_int(number: float) -> bool:
    return number.is_integer() and -(1 << 31) <= number < 1 << 32


def _suits(value: Any, kind: str) -> bool:
    return isinstance(value, {"i": int, "f": int | float, "Z": str}[kind])


def _values(tags: Ragged, name: str) -> tuple[list[Any], pa.Array]:
    """The distinct values of a tag, and the place of each read's among them."""
    fields = _fields(tags)
    starts, (first, second) = fields.offsets[:-1], name.encode()
    own = np.flatnonzero((fields.values[starts] == first) & (fields.values[starts + 1] == second))
    rows, firsts = np.unique(tags.offsets.searchsorted(starts[own], "right") - 1, return_index=True)
    distinct = fields.take(own[firsts]).to_binary().dictionary_encode()
    places = np.full(tags.size, -1)
    places[rows] = distinct.indices.to_numpy()
    return list(map(_value, distinct.dictionary.to_pylist())), pa.array(places, mask=places < 0)


def _value(field: bytes) -> int | float | str:
    """A number, or else the text that follows the type in SAM."""
    kind, content = chr(field[2]), field[3:]
    if kind in FORMATS:
        return struct.unpack(f"<{FORMATS[kind]}", content)[0]
    if kind == "B":
        numbers = np.frombuffer(content[5:], f"<{FORMATS[chr(content[0])]}")
        return ",".join([chr(content[0]), *map(str, numbers)])
    return (content if kind == "A" else content[:-1]).decode(errors="replace")


def _spelled(field: bytes) -> str:
    kind, value = chr(field[2]), _value(field)
    if isinstance(value, int):
        kind = "i" if kind == _smallest_type(value) else WIDE if kind == "i" else kind
    shown = np.float32(value) if kind == "f" else value  # with no more digits than it needs
    text = f"{field[:2].decode(errors='replace')}:{kind}:{shown!s}"
    return text if _field(text) == field else f"??:?:{field.hex()}"


def _smallest_type(number: int) -> str:
    if number < 0:
        return "c" if number >= -(1 << 7) else "s" if number >= -(1 << 15) else "i"
    return "C" if number < 1 << 8 else "S" if number < 1 << 16 else "I"


def _checked_field(text: str) -> bytes:
    if (field := _field(text)) is None:
        raise InputError(f"{text[:40]!r} is not a tag of SAM, such as NM:i:0")
    return field


def _field(text: str) -> bytes | None:
    """None for text that is no field."""
    try:
        name, kind, value = text.split(":", 2)
        if kind == "?":
            return _well_formed(bytes.fromhex(value))
        if not NAME.fullmatch(name) or re.search(r"[\0\t\n\r]", value):
            return None
        return name.encode() + _content(kind, value)
    except (ValueError, KeyError, IndexError, OverflowError, struct.error):
        return None


def _well_formed(field: bytes) -> bytes | None:
    """Kernels trust that fields end where their types say."""
    kind, content = chr(field[2]), field[3:]
    if kind in ("Z", "H"):
        return field if content.index(0) == len(content) - 1 else None
    if kind == "B":
        size = 5 + int.from_bytes(content[1:5], "little") * struct.calcsize(
            FORMATS[chr(content[0])]
        )
    else:
        size = 1 if kind == "A" else struct.calcsize(FORMATS[kind])
    return field if len(content) == size else None


def _content(kind: str, value: str) -> bytes:
    """A field's type and value. Bad text raises an error."""
    if kind in ("Z", "H"):
        return f"{kind}{value}\0".encode()
    if kind == "A":
        return struct.pack("cc", b"A", value.encode())
    if kind == "B":
        kind, *items = value.split(",")
        numbers = map(float if kind == "f" else int, items)
        layout = f"<I{len(items)}{FORMATS[kind]}"
        return f"B{kind}".encode() + struct.pack(layout, len(items), *numbers)
    kind = _smallest_type(int(value)) if kind == "i" else "i" if kind == WIDE else kind
    return kind.encode() + struct.pack(f"<{FORMATS[kind]}", (float if kind in "fd" else int)(value))


def _fields(tags: Ragged) -> Ragged:
    """The same bytes, with a row for each field."""
    return Ragged(tags.values, _field_offsets(tags.values))


@kernel
def _field_offsets(values: Array) -> Array:
    offsets, count = np.zeros(len(values) // 4 + 1, np.int64), 0  # a field has 4 bytes or more
    while offsets[count] < len(values):
        offsets[count + 1] = field_end(values, offsets[count])
        count += 1
    return offsets[: count + 1]
