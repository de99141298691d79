"""Mates meet by name and become one row, which then meets its rivals by position.

A pair goes to the bucket of its lower end. Lone fragments lose to either end of any pair, so the
news must reach the bucket of the higher end too. Buckets are made of windows of the genome, so
most pairs have both ends in one; only the others send a second, nameless row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.cleaner.duplicates.ends import has_mapped_mate, place_of
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.optical import locations
from gpfdask.errors import InputError
from gpfdask.reads.flags import FIRST, REVERSE, SECOND
from gpfdask.reads.ragged import Array, Ragged

WINDOW = 4096  # bases: well above a fragment's length, yet short enough to spread amplicons

PAIR, FRAGMENT, PAIRED_END = range(3)  # a PAIRED_END is there only to beat fragments

TEMPLATES = pa.schema(
    {
        "kind": pa.int8(),
        "library": pa.int32(),
        "read_group": pa.int32(),
        "end": pa.int64(),  # of a pair, the lower
        "score": pa.int16(),
        "location": pa.int64(),
        "name": pa.string(),  # needed only to break ties by name
        "order": pa.int64(),
        "chunk": pa.int32(),
        "row": pa.int32(),
        "mate_end": pa.int64(),
        "mate_chunk": pa.int32(),
        "mate_row": pa.int32(),
        "first_is_reverse": pa.bool_(),
        "umi": pa.string(),
        "is_swapped": pa.bool_(),  # `end` is that of a second read
    }
)


def pair_up(
    ends: pa.Table, groups: Groups, final: bool = False, window: int = WINDOW
) -> tuple[pa.Table, pa.Table]:
    """The `TEMPLATES` that `ends` make, and the ends whose mates are elsewhere.

    With `final`, there is nowhere else to look, and no end is left over.
    """
    is_paired = has_mapped_mate(ends["flag"].to_numpy())
    one, other = _find_mates(ends, np.flatnonzero(is_paired), groups)
    is_waiting = is_paired.copy()
    is_waiting[one] = is_waiting[other] = False

    pairs = _pairs(ends, one, other)
    strays = pairs.filter(_window(pairs["end"], window) != _window(pairs["mate_end"], window))
    orphans = ends.filter(is_waiting & final)
    fragments = ends.filter(~is_paired)
    templates = [
        pairs,
        _templates(FRAGMENT, fragments, is_swapped=fragments["flag"].to_numpy() & SECOND != 0),
        _templates(PAIRED_END, strays.select(["library", "umi"]), end=strays["mate_end"]),
        _templates(PAIRED_END, orphans.select(["library", "umi", "end"])),
    ]
    return pa.concat_tables(templates), ends.filter(is_waiting & (not final))


def rival_keys(templates: pa.Table, window: int = WINDOW) -> Array:
    """A number that each template shares with all its rivals: its library and its window."""
    libraries = templates["library"].to_numpy().astype(np.int64)
    return _window(templates["end"], window) + (libraries << 48)


def refuse_copies(table: pa.Table, rows: Array, groups: Groups) -> None:
    for read in table.take(rows[:1]).to_pylist():
        group = (*groups.ids, "(none)")[read["read_group"]]
        raise InputError(
            f"read {read['name']} of read group {group} is in the input twice; "
            "remove the copy, or give reads of different runs different read groups"
        )


def _window(end: pa.ChunkedArray, window: int) -> Array:
    return place_of(end.to_numpy()) // window


def _find_mates(ends: pa.Table, rows: Array, groups: Groups) -> tuple[Array, Array]:
    """The two rows of each name that occurs twice among `rows`, in one read group."""
    names = pc.dictionary_encode(ends["name"].combine_chunks()).indices.to_numpy()
    keys = ((names.astype(np.int64) << 32) + ends["read_group"].to_numpy())[rows]
    by_key = np.argsort(keys, kind="stable")
    same = np.flatnonzero(np.diff(keys[by_key]) == 0)
    one, other = rows[by_key[same]], rows[by_key[same + 1]]

    side = ends["flag"].to_numpy() & (FIRST | SECOND)
    is_repeat = (side[one] == side[other]) & np.isin(side[one], (FIRST, SECOND))
    is_repeat[1:] |= one[1:] == other[:-1]
    refuse_copies(ends, one[is_repeat], groups)
    return one, other


def _pairs(ends: pa.Table, one: Array, other: Array) -> pa.Table:
    end, flag, score, order = (ends[name].to_numpy() for name in ("end", "flag", "score", "order"))
    low, high = np.where(end[one] <= end[other], [one, other], [other, one])
    # Of two ends at one place, Picard takes the earlier in the file for the lower.
    is_level = place_of(end[low]) == place_of(end[high])
    first = np.where(flag[low] & FIRST, low, high)
    return _templates(
        PAIR,
        ends.take(low),
        score=score[low] + score[high],
        order=np.where(is_level, np.minimum(order[low], order[high]), order[low]),
        mate_end=end[high],
        mate_chunk=ends["chunk"].take(high),
        mate_row=ends["row"].take(high),
        first_is_reverse=flag[first] & REVERSE != 0,
        umi=ends["umi"].take(first),
        is_swapped=end[first] > end[low],
    )


def _templates(kind: int, ends: pa.Table, **columns: Array | pa.ChunkedArray) -> pa.Table:
    """Make `TEMPLATES` of the given columns and those of `ends`. The others are left blank."""
    columns = dict(zip(ends.column_names, ends.columns, strict=True)) | columns
    columns["kind"] = np.full(len(ends), kind, np.int8)
    if "name" in columns:
        columns["location"] = locations(Ragged.from_arrow(columns["name"]))
    for field in TEMPLATES:
        if field.name not in columns:
            blank = "" if field.type == pa.string() else field.type.to_pandas_dtype()(0)
            columns[field.name] = pa.repeat(pa.scalar(blank, field.type), len(ends))
    return pa.table(columns, TEMPLATES)
