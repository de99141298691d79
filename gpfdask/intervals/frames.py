"""Overlaps between two pandas frames with the columns chr, start, stop and perhaps strand.

Intervals count from 0 and are half-open, so those that touch do not overlap. Nor do those on
opposite strands; an unknown strand goes with both.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpfdask.errors import InputError
from gpfdask.intervals.neighbours import Pairing, matches
from gpfdask.intervals.places import (
    FORWARD,
    FURTHEST,
    REVERSE,
    UNSTRANDED,
    Array,
    Intervals,
    origins,
)
from gpfdask.intervals.sorting import sort_order

COORDINATES = "chr", "start", "stop"
STRANDS = {"+": FORWARD, "1": FORWARD, "+1": FORWARD, "-": REVERSE, "-1": REVERSE}


def overlaps_any(
    frame: pd.DataFrame, others: pd.DataFrame, renamed: Mapping[str, str] | None = None
) -> Array:
    """A mask of the rows of `frame` that overlap a row of `others`, once those are `renamed`."""
    if renamed:
        codes, names = _chromosome_codes(others)
        others = others.assign(chr=names.replace(renamed).array.take(codes, allow_fill=True))
    chromosomes = chromosomes_of(frame, others)
    anchors, targets = intervals_of(frame, chromosomes), intervals_of(others, chromosomes)
    order, targets = sort_order(anchors.start), targets.take(sort_order(targets.start))
    whole = Pairing(*np.array([[0], [len(frame)], [0], [len(others)]]))
    mask = np.zeros(len(frame), bool)
    for found in matches(anchors.take(order), targets, np.zeros(len(others), np.int32), whole):
        mask[order[found.anchors]] = found.counts > 0
    return mask


def intervals_of(frame: pd.DataFrame, chromosomes: pd.Index) -> Intervals:
    """Check the rows, and place them. `chromosomes` holds all the names that they use."""
    start, stop = _positions(frame["start"]), _positions(frame["stop"])
    _refuse(start > stop, frame["start"], "lies after the stop")
    _refuse(frame["chr"].isna().to_numpy(), frame["chr"], "is not a name")
    strand = np.zeros(len(frame), np.int8)
    if "strand" in frame:
        strand = strands_of(frame["strand"])
    codes, names = _chromosome_codes(frame)
    origin = origins(chromosomes.get_indexer(names))[codes]
    return Intervals(origin + start, origin + stop, strand)


def strands_of(column: pd.Series) -> Array:
    """FORWARD for + and for BioMart's 1, REVERSE for - and -1, and else UNSTRANDED."""
    codes, distinct = column.factorize()
    signs = pd.Series(distinct.to_numpy()).astype(str).str.strip().str.removesuffix(".0")
    return np.array([*(STRANDS.get(sign, UNSTRANDED) for sign in signs), UNSTRANDED], np.int8)[
        codes
    ]


def counts_by_chromosome(frame: pd.DataFrame) -> dict[str, int]:
    chromosomes_of(frame)  # checks the columns
    codes, names = _chromosome_codes(frame)
    return names.take(codes[codes >= 0]).value_counts().to_dict()


def chromosomes_of(*frames: pd.DataFrame) -> pd.Index:
    for frame in frames:
        if absent := [name for name in COORDINATES if name not in frame]:
            there = ", ".join(map(str, frame.columns)) or "none"
            raise InputError(f"the regions have no column '{absent[0]}'; there are {there}")
    return pd.Index(sorted({name for frame in frames for name in _chromosome_codes(frame)[1]}))


def _chromosome_codes(frame: pd.DataFrame) -> tuple[Array, pd.Series]:
    """Chromosome 1.0 is "1": pandas makes floats of whole numbers that once had a gap."""
    codes, distinct = frame["chr"].factorize()
    return codes, pd.Series(distinct.to_numpy()).convert_dtypes().astype(str)


def _positions(column: pd.Series) -> Array:
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    is_position = (numbers >= 0) & (numbers <= FURTHEST) & (numbers == np.floor(numbers))
    _refuse(~is_position, column, f"is not a whole number from 0 to {FURTHEST:,}")
    return numbers.astype(np.int64)


def _refuse(is_wrong: Array, column: pd.Series, cause: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise InputError(f"row {row:,} of the regions: {column.name} '{column.iloc[row]}' {cause}")
