"""Among templates that began at the same places, the best stays and the rest are flagged."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.cleaner.duplicates.ends import takes_part
from gpfdask.cleaner.duplicates.groups import Groups
from gpfdask.cleaner.duplicates.metrics import DuplicateCounts, count_sets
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
    The column of the other may be left out.
    """
    tie_breaks = ["name", "read_group"] if by_name else ["order"]
    verdicts, counts = [VERDICTS.empty_table()], []
    for number in pc.unique(templates["library"]).to_pylist():
        library = templates.filter(pc.equal(templates["library"], number))
        fragments = _duplicate_fragments(library, tie_breaks)
        pairs, totals, sets = _duplicate_pairs(library, groups, tie_breaks, optical_distance)
        verdicts += [
            fragments.select(VERDICTS.names),
            pairs.select(VERDICTS.names),
            pairs.select(["mate_chunk", "mate_row"]).rename_columns(VERDICTS.names),
        ]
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


def _number_templates(reads: Reads) -> Array:
    names = reads.name.to_binary()
    is_new = np.array(pc.not_equal(names[1:], names[:-1])) | (np.diff(reads.read_group) != 0)
    return np.r_[0, np.cumsum(is_new)]


def _duplicate_fragments(library: pa.Table, tie_breaks: list[str]) -> pa.Table:
    kind, end, mate_end = (library[name].to_numpy() for name in ("kind", "end", "mate_end"))
    rows = np.flatnonzero(kind == FRAGMENT)
    paired_ends = np.sort(np.r_[end[kind != FRAGMENT], mate_end[kind == PAIR]])
    first, last = (np.searchsorted(paired_ends, end[rows], side) for side in ("left", "right"))
    rivals, is_best = _rank(library, rows[first == last], tie_breaks)
    return pa.concat_tables([library.take(rows[first < last]), rivals.filter(~is_best)])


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
    end, mate_end = library["end"].to_numpy(), library["mate_end"].to_numpy()
    # Most have none. One quick sort on a digest spares them the slow sort on many keys.
    rivals = library.take(rows[_is_repeated(end[rows] * 1_000_003 + mate_end[rows])])
    keys = {
        "end": rivals["end"],
        "mate_end": rivals["mate_end"],
        "shortfall": ~rivals["score"].to_numpy(),
        "location": as_picard_reads(rivals["location"].to_numpy()),
    } | {name: rivals[name] for name in tie_breaks}
    rivals = rivals.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))
    is_best = np.ones(len(rivals), bool)
    is_best[1:] = (np.diff(rivals["end"]) != 0) | (np.diff(rivals["mate_end"]) != 0)
    return rivals, is_best


def _is_repeated(keys: Array) -> Array:
    by_key = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[by_key]) == 0)
    is_repeated = np.zeros(len(keys), bool)
    is_repeated[by_key[same]] = is_repeated[by_key[same + 1]] = True
    return is_repeated
