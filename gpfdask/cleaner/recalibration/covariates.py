"""What a base's errors are blamed on: its read group, quality, context and cycle.

Each read group and quality has one row of cells: first a column for each context, then two for
each cycle, of first and of second mates. Short reads thus need only the start of a row.
"""

import numpy as np

from gpfdask.formats.header import SamHeader
from gpfdask.jit import helper
from gpfdask.reads.flags import PAIRED, REVERSE, SECOND
from gpfdask.reads.genome import BASE_CODES, COMPLEMENT
from gpfdask.reads.ragged import Array

MIN_QUALITY = 6  # lower ones are neither counted nor changed
MAX_QUALITY = 93
QUALITIES = MAX_QUALITY + 1
LOW_QUALITY_TAIL = 2  # a run of qualities up to this at a read's start gives no context
NO_GROUP = "(none)"  # stands for the read group of reads that have none

CONTEXTS = [previous + base for previous in "ACGTN" for base in "ACGTN"]
FIRST_CYCLE = len(CONTEXTS)

_STRAND_CODES = np.stack([BASE_CODES, BASE_CODES[COMPLEMENT]])


def group_names(header: SamHeader) -> list[str]:
    """The table's name for each read group, and last for none. Groups of one lane share theirs."""
    return [*(group.get("PU") or group.get("ID", "") for group in header.read_groups), NO_GROUP]


def row_width(read_length: int) -> int:
    return FIRST_CYCLE + 2 * read_length


def describe_column(column: int) -> tuple[str, str]:
    """GATK's name for a column's covariate, and its value."""
    if column < FIRST_CYCLE:
        return "Context", CONTEXTS[column]
    cycle, is_second = divmod(column - FIRST_CYCLE, 2)
    return "Cycle", str(-(cycle + 1) if is_second else cycle + 1)


@helper
def context_column(previous: int, base: int) -> int:
    return previous * 5 + base


@helper
def cycle_column(cycle: int, flag: int) -> int:
    """The column of a cycle, which counts from 0."""
    return FIRST_CYCLE + 2 * cycle + (flag & (PAIRED | SECOND) == PAIRED | SECOND)


@helper
def offset_of(cycle: int, length: int, flag: int) -> int:
    """Where the base of a cycle is stored. Unsigned, so that numba skips its test for negatives."""
    return np.uint64(length - 1 - cycle if flag & REVERSE else cycle)  # type: ignore[return-value]


@helper
def base_as_read(letter: int, flag: int) -> int:
    """The code of the base that the sequencer saw."""
    return _STRAND_CODES[np.uint64(flag & REVERSE != 0), letter]


@helper
def first_good_cycle(qual: Array, flag: int) -> int:
    cycle = 0
    while cycle < len(qual) and qual[offset_of(cycle, len(qual), flag)] <= LOW_QUALITY_TAIL:
        cycle += 1
    return cycle
