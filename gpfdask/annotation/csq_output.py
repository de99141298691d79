"""Reads what `bcftools csq` has written, a partition at a time.

A record's ID holds its partition and its row.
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


def predictions(alone: Path, together: Path) -> Iterator[tuple[int, pa.Table]]:
    """Each partition's number, with its table of `PREDICTED`.

    One file has all records, each taken `alone`. The other has the coding ones, by haplotype.
    """
    compounds = most_severe.sure_compounds(_joined_records(together))
    part_of = operator.itemgetter(0)
    slices = heapq.merge(_slices(alone), _slices(together), key=part_of)
    for part, own in itertools.groupby(slices, part_of):
        lines = {alone: [NO_LINES], together: [NO_LINES]}
        for _, path, some in own:
            lines[path].append(some)
        every, coding = (_parsed(pa.concat_arrays(blocks)) for blocks in lines.values())
        yield part, _predicted(every, coding, compounds)


def one_for_each_record(tables: Sequence[pa.Table]) -> pa.Table:
    """Join tables of `PREDICTED`. Only a record in a gene across an origin is in two of them."""
    table = pa.concat_tables([PREDICTED.empty_table(), *tables])
    rows = table["row"].to_numpy()
    is_shared, shared = np.bincount(rows)[rows] > 1, defaultdict(list)
    for record in table.filter(is_shared).to_pylist():
        shared[record["row"]].append(record)
    merged = pa.Table.from_pylist([_merged(*pair) for pair in shared.values()], PREDICTED)
    return pa.concat_tables([table.filter(~is_shared), merged])


def _joined_records(path: Path) -> Iterator[str]:
    """Those that pass. A doubtful call must not mend the stop codon or the frame of a sure one."""
    for lines in csq.records(path):
        lines = lines.filter(pc.match_substring_regex(lines, most_severe.JOINED))
        yield from lines.filter(pc.invert(pc.match_substring(lines, csq.FILTERED))).to_pylist()


def _slices(path: Path) -> Iterator[tuple[int, Path, pa.Array]]:
    for lines in csq.records(path):
        ids = pc.list_element(pc.split_pattern(lines, "\t", max_splits=3), 2)
        parts = ids.cast(pa.int64()).to_numpy() >> ROW_BITS
        runs = np.unique(parts, return_index=True, return_counts=True)
        for part, first, count in np.column_stack(runs).tolist():
            yield part, path, lines.slice(first, count)


def _predicted(
    every: pa.Table, coding: pa.Table, compounds: Mapping[str, Sequence[Compound]]
) -> pa.Table:
    judged = [
        most_severe.with_compounds(own, compounds[name]) if name in compounds else own
        for name, own in zip(every["id"].to_pylist(), every["entries"].to_pylist(), strict=True)
    ]
    # The first row with a record's ID counts.
    both = pa.concat_tables([coding, every])
    chosen = both.take(pc.index_in(every["id"], column(both, "id")))
    rows = every["id"].cast(pa.int64()).to_numpy() % (1 << ROW_BITS)
    return pa.table([rows, chosen["entries"], judged, chosen["masks"]], PREDICTED)


def _parsed(lines: pa.Array) -> pa.Table:
    cells = pc.split_pattern(lines, "\t", max_splits=8)
    info, rest = pc.list_element(cells, 7), pc.binary_join(pc.list_slice(cells, 8), "")
    has_masks = pc.match_substring_regex(rest, "^[^\t]*:BCSQ\t")
    masks = pc.replace_substring_regex(pc.if_else(has_masks, rest, None), "[^\t]*:", "")
    columns = {
        "id": pc.list_element(cells, 2),
        "entries": captured(info, "BCSQ=(?P<entries>[^;]*)"),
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
