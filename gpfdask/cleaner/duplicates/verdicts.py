"""Among templates that began at the same places, the best stays and the rest are flagged."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.cleaner.duplicates.ends import takes_part
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.metrics import DuplicateCounts, count_sets
from gpfdask.cleaner.duplicates.molecules import (
    LABELS,
    count_molecules,
    labels_of,
    tagged,
    with_molecules,
)
from gpfdask.cleaner.duplicates.optical import as_picard_reads, find_optical, is_located
from gpfdask.cleaner.duplicates.templates import FRAGMENT, PAIR, refuse_copies
from gpfdask.reads.flags import DUPLICATE
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import without_tag

VERDICTS = pa.schema({"chunk": pa.int32(), "row": pa.int32()})


def judge(
    templates: pa.Table, groups: Groups, optical_distance: int = 100, by_name: bool = False
) -> tuple[pa.Table, DuplicateCounts]:
    """The primary records to flag among one bucket of `TEMPLATES`, and their counts.

    The last tie is broken by order in the file or, with `by_name`, by the read's name.
    The column of the other may be left out. A sample with UMIs gets `LABELS` instead.
    """
    tie_breaks = ["name", "read_group"] if by_name else ["order"]
    is_labelled = groups.has_any_umis
    verdicts, counts = [(LABELS if is_labelled else VERDICTS).empty_table()], []
    for number in pc.unique(templates["library"]).to_pylist():
        library = templates.filter(pc.equal(templates["library"], number))
        if groups.has_umis(number):
            library = with_molecules(library, groups.libraries[number])
        fragments = _duplicate_fragments(library, tie_breaks)
        pairs, totals, sets = _duplicate_pairs(library, groups, tie_breaks, optical_distance)
        records = [
            fragments.select(VERDICTS.names),
            pairs.select(VERDICTS.names),
            pairs.select(["mate_chunk", "mate_row"]).rename_columns(VERDICTS.names),
        ]
        flagged = pa.concat_tables(records)
        verdicts.append(labels_of(library, flagged) if is_labelled else flagged)
        totals |= count_molecules(library) if groups.has_umis(number) else {}
        totals |= {"unpaired_duplicates": len(fragments), "pair_duplicates": len(pairs)}
        counts.append(DuplicateCounts.of(groups.libraries[number], totals, sets))
    return pa.concat_tables(verdicts), DuplicateCounts.of_all(counts)


def flag_duplicates(reads: Reads, rows: Array, whole_templates: bool) -> Reads:
    """Flag `rows` and no others, whatever an earlier marking said.

    With `whole_templates`, the records of one name must be adjacent. The secondary and
    supplementary records of a duplicate, and its unmapped mate, are then flagged too.
    """
    is_duplicate = np.zeros(reads.size, bool)
    is_duplicate[rows] = True
    if whole_templates and len(rows):
        template = _number_templates(reads)
        is_duplicate |= np.isin(template, template[rows]) & ~takes_part(reads.flag)
    flag = reads.flag & ~np.uint16(DUPLICATE) | np.uint16(DUPLICATE) * is_duplicate
    return reads._replace(flag=flag, tags=without_tag(reads.tags, "DT"))


def label_molecules(
    reads: Reads, labels: pd.DataFrame, groups: Groups, whole_templates: bool
) -> Reads:
    """Flag and tag a sample with UMIs, by its `LABELS`, which are indexed by the rows."""
    rows = labels.index.to_numpy()
    reads = flag_duplicates(reads, rows[labels["is_duplicate"].to_numpy()], whole_templates)
    template = _number_templates(reads) if whole_templates and len(rows) else np.arange(reads.size)
    molecule, suffix = np.zeros((2, reads.size), np.int64)
    molecule[template[rows]], suffix[template[rows]] = labels["molecule"], labels["suffix"]
    return tagged(reads, molecule[template], suffix[template], groups)


def _number_templates(reads: Reads) -> Array:
    names = reads.name.to_binary()
    is_new = np.array(pc.not_equal(names[1:], names[:-1])) | (np.diff(reads.read_group) != 0)
    return np.r_[0, np.cumsum(is_new)]


def _duplicate_fragments(library: pa.Table, tie_breaks: list[str]) -> pa.Table:
    kind, end, mate_end = (library[name].to_numpy() for name in ("kind", "end", "mate_end"))
    rows = np.flatnonzero(kind == FRAGMENT)
    if "is_beaten" in library.column_names:
        is_beaten = library["is_beaten"].to_numpy()[rows]
    else:
        paired_ends = np.sort(np.r_[end[kind != FRAGMENT], mate_end[kind == PAIR]])
        first, last = (np.searchsorted(paired_ends, end[rows], side) for side in ("left", "right"))
        is_beaten = first < last
    rivals, is_best = _rank(library, rows[~is_beaten], tie_breaks)
    return pa.concat_tables([library.take(rows[is_beaten]), rivals.filter(~is_best)])


def _duplicate_pairs(
    library: pa.Table, groups: Groups, tie_breaks: list[str], optical_distance: int
) -> tuple[pa.Table, dict[str, int], Counter[tuple[str, int]]]:
    rows = np.flatnonzero(library["kind"].to_numpy() == PAIR)
    rivals, is_best = _rank(library, rows, tie_breaks)
    if "name" in tie_breaks:  # the copies of a pair that lay in two chunks meet only here
        is_alike = np.array(pc.equal(rivals["name"][1:], rivals["name"][:-1]), bool)
        is_alike &= np.diff(rivals["read_group"]) == 0
        refuse_copies(rivals, np.flatnonzero(is_alike), groups)
    duplicate_set = np.cumsum(is_best) - 1
    is_optical = _find_optical(rivals, duplicate_set, optical_distance)
    totals = {
        "optical_duplicates": int(is_optical.sum()),
        "located_pairs": int(is_located(library["location"].to_numpy()[rows]).sum()),
    }
    sets = count_sets(duplicate_set, is_optical, singles=len(rows) - len(rivals))
    return rivals.filter(~is_best), totals, sets


def _find_optical(pairs: pa.Table, duplicate_set: Array, distance: int) -> Array:
    """Pairs from one cluster share a read group, and read the same strand first."""
    lane = (pairs["read_group"].to_numpy() + 1) * 2 + pairs["first_is_reverse"].to_numpy()
    family = duplicate_set * (lane.max(initial=0) + 1) + lane
    return find_optical(family, pairs["location"].to_numpy(), distance)


def _rank(library: pa.Table, rows: Array, tie_breaks: list[str]) -> tuple[pa.Table, Array]:
    """Sort the `rows` that may have a rival into sets, best first, and mark each set's best."""
    has_molecules = "family" in library.column_names
    shared = ["family"] if has_molecules else ["end", "mate_end"]
    # Most have none. One quick sort on a digest spares them the slow sort on many keys.
    digest = library[shared[0]].to_numpy()[rows] * 1_000_003 + library[shared[-1]].to_numpy()[rows]
    rivals = library.take(rows[_is_repeated(digest)])
    keys = {name: rivals[name] for name in shared}
    if has_molecules:
        keys["lacks_umi"] = pc.not_equal(rivals["family"], rivals["molecule"])
    keys |= {
        "shortfall": ~rivals["score"].to_numpy(),
        "location": as_picard_reads(rivals["location"].to_numpy()),
    } | {name: rivals[name] for name in tie_breaks}
    rivals = rivals.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))
    is_best = np.ones(len(rivals), bool)
    is_best[1:] = np.any([np.diff(rivals[name]) != 0 for name in shared], axis=0)
    return rivals, is_best


def _is_repeated(keys: Array) -> Array:
    by_key = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[by_key]) == 0)
    is_repeated = np.zeros(len(keys), bool)
    is_repeated[by_key[same]] = is_repeated[by_key[same + 1]] = True
    return is_repeated
