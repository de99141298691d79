"""Reads what `bcftools csq` has written, a partition at a time.

It runs twice: by haplotype on all records, and on the coding ones with each taken alone. A record's
ID holds its partition and its row.
"""

import heapq
import itertools
import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import csq, most_severe
from gpfdask.annotation.most_severe import Compound
from gpfdask.formats.line_blocks import captured
from gpfdask.variants.schema import column

ROW_BITS = 32  # of an ID, under those of the partition
PREDICTED = pa.schema(
    {
        "row": pa.int64(),
        "entries": pa.string(),  # INFO/BCSQ
        "judged": pa.string(),  # the entries of which the most severe counts
        "masks": pa.string(),  # FORMAT/BCSQ, with tabs between the samples
    }
)
MASK_BITS = 30  # in each of a sample's numbers: two haplotypes for each of 15 entries
NO_LINES = pa.array([], pa.string())


def predictions(whole: Path, alone: Path) -> Iterator[tuple[int, pa.Table]]:
    """Each partition's number, with its table of `PREDICTED`."""
    joined = (
        one.filter(pc.match_substring_regex(one, most_severe.JOINED)) for one in csq.records(whole)
    )
    # A doubtful call must not mend the stop codon or the frameshift of a sure one.
    passing = (one.filter(pc.invert(pc.match_substring(one, csq.FILTERED))) for one in joined)
    compounds = most_severe.sure_compounds(line for one in passing for line in one.to_pylist())
    part_of = operator.itemgetter(0)
    slices = heapq.merge(_slices(whole), _slices(alone), key=part_of)
    for part, own in itertools.groupby(slices, part_of):
        lines = {whole: [NO_LINES], alone: [NO_LINES]}
        for _, path, some in own:
            lines[path].append(some)
        by_haplotype, singly = map(pa.concat_arrays, lines.values())
        yield part, _predicted(by_haplotype, singly, compounds)


def one_for_each_record(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of `PREDICTED`. Only a record in a gene across an origin is in two of them."""
    table = pa.concat_tables([PREDICTED.empty_table(), *tables])
    rows = table["row"].to_numpy()
    is_shared, shared = np.bincount(rows)[rows] > 1, defaultdict(list)
    for record in table.filter(is_shared).to_pylist():
        shared[record["row"]].append(record)
    merged = pa.Table.from_pylist([_merged(*pair) for pair in shared.values()], PREDICTED)
    return pa.concat_tables([table.filter(~is_shared), merged])


def _slices(path: Path) -> Iterator[tuple[int, Path, pa.Array]]:
    for lines in csq.records(path):
        ids = pc.list_element(pc.split_pattern(lines, "\t", max_splits=3), 2)
        parts = ids.cast(pa.int64()).to_numpy() >> ROW_BITS
        runs = np.unique(parts, return_index=True, return_counts=True)
        for part, first, count in np.column_stack(runs).tolist():
            yield part, path, lines.slice(first, count)


def _predicted(
    whole: pa.Array, alone: pa.Array, compounds: Mapping[str, Sequence[Compound]]
) -> pa.Table:
    ours, singly = _parsed(whole), _parsed(alone)
    counted = [
        most_severe.with_compounds(own, compounds[name]) if name in compounds else own
        for name, own in zip(singly["id"].to_pylist(), singly["entries"].to_pylist(), strict=True)
    ]
    places = pc.index_in(ours["id"], column(singly, "id"))
    entries = pc.if_else(ours["is_alone"], singly["entries"].take(places), ours["entries"])
    judged = pc.if_else(places.is_valid(), pa.array(counted, pa.string()).take(places), entries)
    rows = ours["id"].cast(pa.int64()).to_numpy() % (1 << ROW_BITS)
    masks = pc.if_else(ours["is_alone"], None, ours["masks"])
    return pa.table([rows, entries, judged, masks], PREDICTED)


def _parsed(lines: pa.Array) -> pa.Table:
    cells = pc.split_pattern(lines, "\t", max_splits=8)
    info, rest = pc.list_element(cells, 7), pc.binary_join(pc.list_slice(cells, 8), "")
    has_masks = pc.match_substring_regex(rest, "^[^\t]*:BCSQ\t")
    masks = pc.replace_substring_regex(pc.if_else(has_masks, rest, None), "[^\t]*:", "")
    columns = {
        "id": pc.list_element(cells, 2),
        "entries": captured(info, "BCSQ=(?P<entries>[^;]*)"),
        "is_alone": pc.match_substring_regex(info, f"(^|;){csq.ALONE}"),
        "masks": pc.binary_replace_slice(masks, 0, len("BCSQ\t"), ""),
    }
    return pa.table(columns)


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = dict(first)
    for name in "entries", "judged":
        merged[name] = ",".join(filter(None, (first[name], second[name]))) or None
    if second["masks"]:
        shift = 2 * len(first["entries"].split(",")) if first["entries"] else 0
        later = [bits << shift for bits in _bits(second["masks"])]
        earlier = _bits(first["masks"]) if first["masks"] else [0] * len(later)
        merged["masks"] = _masks(list(map(operator.or_, earlier, later)))
    return merged


def _bits(masks: str) -> list[int]:
    """Each sample's mask as one number."""
    samples = (enumerate(own.replace(".", "0").split(",")) for own in masks.split("\t"))
    return [sum(int(word) << MASK_BITS * at for at, word in words) for words in samples]


def _masks(bits: Sequence[int]) -> str:
    shifts = range(0, max(max(bits).bit_length(), 1), MASK_BITS)
    return "\t".join(",".join(str((own >> at) % (1 << MASK_BITS)) for at in shifts) for own in bits)
