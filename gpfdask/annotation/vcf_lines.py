"""Adds annotations to the lines of a VCF, and leaves the rest of their text as it is."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.annotator import Annotations
from gpfdask.formats import info_text
from gpfdask.variants import schema
from gpfdask.variants.consequences import BCSQ_MASK
from gpfdask.variants.header import COLUMNS, Field

ID, INFO, FORMAT = map(COLUMNS.index, ("ID", "INFO", "FORMAT"))


def with_declarations(header: Sequence[str], lines: Sequence[str]) -> list[str]:
    """The header with further lines, which take the place of any that declare the same fields."""
    starts = tuple(line.partition(",")[0] + "," for line in lines if re.match(r"##\w+=<ID=", line))
    return [*(line for line in header[:-1] if not line.startswith(starts)), *lines, header[-1]]


def annotated_lines(
    lines: pa.Array,
    annotations: Annotations,
    fields: Sequence[Field],
    replaced: Collection[str],
    samples: int,
) -> pa.Array:
    """The lines with the `fields`, and without their earlier values of the `replaced` keys."""
    split = pc.split_pattern(lines.cast(pa.string()), "\t", max_splits=FORMAT + 1)
    cells = [pc.list_element(split, at) for at in range(FORMAT + 2 * bool(samples))]
    if annotations.ids:
        cells[ID] = annotations.with_ids(_given(cells[ID]))
    added = [_entries(annotations.info[field.key], field) for field in fields]
    cells[INFO] = schema.joined([_without(_given(cells[INFO]), replaced), *added], ";", len(lines))
    if samples and annotations.masks is not None:
        cells[FORMAT:] = _with_masks(*_without_masks(*cells[FORMAT:]), annotations.masks, samples)
    return pc.binary_join_element_wise(*cells, "\t", null_handling="replace", null_replacement=".")


def _given(cells: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array([".", ""])), None, cells)


def _entries(texts: pa.Array, field: Field) -> pa.Array:
    return pc.binary_join_element_wise(field.key, texts, "" if field.type == "Flag" else "=")


def _without(info: pa.Array, keys: Collection[str]) -> pa.Array:
    if not keys:
        return info
    lists = pc.split_pattern(info, ";")
    is_kept = np.asarray(pc.invert(info_text.has_any(lists.flatten(), keys)))
    counts = np.bincount(np.asarray(pc.list_parent_indices(lists))[is_kept], minlength=len(info))
    return pc.binary_join(schema.lists_of(counts, lists.flatten().filter(is_kept)), ";")


def _without_masks(keys: pa.Array, cells: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Drop an earlier FORMAT/BCSQ, which points into the INFO/BCSQ that is replaced."""
    for layout in keys.unique().to_pylist():
        if BCSQ_MASK.key in (names := layout.split(":"))[1:]:
            place, is_own = names.index(BCSQ_MASK.key), pc.equal(keys, layout)
            pattern = rf"((?:^|\t)[^:\t]*(?::[^:\t]*){{{place - 1}}}):[^:\t]*"
            own = pc.replace_substring_regex(cells.filter(is_own), pattern, r"\1")
            cells = pc.replace_with_mask(cells, is_own, own)
            keys = pc.if_else(is_own, ":".join(names[:place] + names[place + 1 :]), keys)
    return keys, cells


def _with_masks(keys: pa.Array, cells: pa.Array, masks: pa.Array, samples: int) -> list[pa.Array]:
    has_masks = masks.is_valid()
    own_keys = keys.filter(has_masks)
    own = pc.split_pattern(cells.filter(has_masks), "\t").flatten()
    # A sample may leave out its last fields.
    colons = pc.count_substring(own_keys, ":").to_numpy().repeat(samples)
    gaps = pc.binary_repeat(":.", np.maximum(colons - pc.count_substring(own, ":").to_numpy(), 0))
    own = pc.binary_join_element_wise(own, gaps, ":", pc.split_pattern(masks, "\t").flatten(), "")
    own = pc.binary_join(schema.lists_of(np.full(len(own_keys), samples), own), "\t")
    own_keys = pc.binary_join_element_wise(own_keys, BCSQ_MASK.key, ":")
    return [
        pc.replace_with_mask(old, has_masks, new) for old, new in ((keys, own_keys), (cells, own))
    ]
