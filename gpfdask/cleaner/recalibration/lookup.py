"""New qualities, from a table boiled down to two small numbers for each base."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.cleaner.recalibration.covariates import (
    FIRST_CYCLE,
    MAX_QUALITY,
    MIN_QUALITY,
    NO_GROUP,
    QUALITIES,
    base_as_read,
    context_column,
    cycle_column,
    describe_column,
    first_good_cycle,
    group_names,
    offset_of,
    row_width,
)
from gpfdask.cleaner.recalibration.quality import static_levels
from gpfdask.cleaner.recalibration.table import RecalibrationTable, estimate
from gpfdask.formats.header import SamHeader
from gpfdask.jit import helper, kernel
from gpfdask.reads.buffers import borrowed
from gpfdask.reads.genome import OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged, row
from gpfdask.reads.schema import MAX_READ_LENGTH, NO_QUALITY, Reads
from gpfdask.reads.tags import has_tag, text_tag, with_tags, without_tag

# With fewer, most cells hold no error, and the model just flattens qualities towards their mean.
MIN_OBSERVATIONS = 100_000


class Lookup(NamedTuple):
    """A new quality is the term of the base's context plus the term of its cycle."""

    terms: Array  # by layer, quality and column; int8. The last column is for unseen cycles
    layer: Array  # of each read group, and last of reads without one; -1 to keep the qualities
    unchanged: tuple[str, ...]  # the groups that the table says too little about

    @staticmethod
    def of(table: RecalibrationTable, header: SamHeader) -> "Lookup":
        names = pd.Index(group_names(header))
        is_learnt = table.groups.ReadGroup.isin(names) & (
            table.groups.Observations >= MIN_OBSERVATIONS
        )
        groups = table.groups[is_learnt]
        layer = pd.Index(groups.ReadGroup).get_indexer(names)
        unchanged = set(names[layer < 0])
        if header.read_groups and NO_GROUP not in set(table.groups.ReadGroup):
            unchanged.discard(NO_GROUP)
        return Lookup(_terms(table, groups), layer, tuple(sorted(unchanged)))


def recalibrate(
    reads: Reads, lookup: Lookup, bins: Sequence[int] = (), keep_original: bool = False
) -> Reads:
    """Rewrite qualities, to the nearest of `bins` if given. `keep_original` puts the old in OQ."""
    # By a sum of two terms, taken as an unsigned byte.
    sums = np.arange(256).astype(np.int8)
    levels = static_levels(bins)[sums.clip(1, MAX_QUALITY)].astype(np.uint8)
    qual = Ragged(reads.qual.values.copy(), reads.qual.offsets)
    _rewrite(qual, reads.seq, reads.flag, lookup.layer[reads.read_group], lookup.terms, levels)
    tags = without_tag(without_tag(reads.tags, "BI"), "BD")
    return reads._replace(
        qual=qual, tags=_with_originals(tags, reads.qual) if keep_original else tags
    )


def _terms(table: RecalibrationTable, groups: pd.DataFrame) -> Array:
    """Estimate qualities at each depth of the table, with the depth above as the prior."""
    names = pd.Index(groups.ReadGroup)
    by_group = estimate(groups, groups.EstimatedQReported.to_numpy())
    by_quality = np.repeat(by_group[:, None], QUALITIES, axis=1)
    rows, cell = _locate(table.qualities, names)
    by_quality[cell] = estimate(rows, by_quality[cell])

    covariates = pd.MultiIndex.from_frame(table.covariates[["CovariateName", "CovariateValue"]])
    column = _column_labels().get_indexer(covariates)
    rows, cell = _locate(table.covariates.assign(column=column)[column >= 0], names)
    terms = np.zeros((*by_quality.shape, column.max(initial=FIRST_CYCLE) + 2), np.int8)
    terms[*cell, rows.column] = estimate(rows, by_quality[cell]) - by_quality[cell]
    terms[:, :, :FIRST_CYCLE] += by_quality[:, :, None]
    return terms


@functools.cache
def _column_labels() -> pd.MultiIndex:
    return pd.MultiIndex.from_tuples(map(describe_column, range(row_width(MAX_READ_LENGTH))))


def _locate(rows: pd.DataFrame, names: pd.Index) -> tuple[pd.DataFrame, tuple[Array, Array]]:
    """The rows of the named groups, with the layer and the quality of each."""
    rows = rows[rows.ReadGroup.isin(names)]
    return rows, (names.get_indexer(rows.ReadGroup), rows.QualityScore.to_numpy())


def _with_originals(tags: Ragged, qual: Ragged) -> Ragged:
    """An OQ from an earlier recalibration is the more original, and stays."""
    is_stored = qual.lengths > 0
    is_stored[is_stored] = qual.values[qual.offsets[:-1][is_stored]] != NO_QUALITY
    text = Ragged(np.minimum(qual.values, MAX_QUALITY) + ord("!"), qual.offsets)
    return with_tags(tags, text_tag("OQ", text, is_stored & ~has_tag(tags, "OQ")))


@kernel
def _rewrite(
    quals: Ragged, seqs: Ragged, flag: Array, layer: Array, terms: Array, levels: Array
) -> None:
    quals, seqs, terms, levels = borrowed((quals, seqs, terms, levels))
    for index in range(len(flag)):
        qual, seq = row(quals, index), row(seqs, index)
        if layer[index] >= 0 and len(qual) == len(seq):
            _rewrite_read(qual, seq, flag[index], terms[layer[index]], levels)


@helper
def _rewrite_read(qual: Array, seq: Array, flag: int, terms: Array, levels: Array) -> None:
    previous, last_column = OTHER_BASE, terms.shape[1] - 1
    for cycle in range(first_good_cycle(qual, flag), len(seq)):
        at = offset_of(cycle, len(seq), flag)
        base, quality = base_as_read(seq[at], flag), qual[at]
        if MIN_QUALITY <= quality <= MAX_QUALITY:
            by_context = terms[quality, np.uint64(context_column(previous, base))]
            by_cycle = terms[quality, np.uint64(min(cycle_column(cycle, flag), last_column))]
            qual[at] = levels[np.uint8(by_context + by_cycle)]
        previous = base
