"""Many CIGARs at once: taken apart into columns, and put together again."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads import cigar
from gpfdask.reads.cigar import DELETION, HARD_CLIP, INSERTION, PADDING, SKIP, SOFT_CLIP
from gpfdask.reads.ragged import Array, Ragged, offsets_of

_IS_ALIGNED = np.array([cigar.is_aligned(operation) for operation in range(16)])
_USES_READ = np.array([cigar.uses_read(operation) for operation in range(16)])
_USES_REFERENCE = np.array([cigar.uses_reference(operation) for operation in range(16)])


class Elements(NamedTuple):
    """The elements of a column of CIGARs, and how far into its alignment each starts."""

    row: Array
    operation: Array
    length: Array
    in_read: Array
    in_reference: Array

    @staticmethod
    def of(cigars: Ragged) -> "Elements":
        rows = np.repeat(np.arange(cigars.size), cigars.lengths)
        operations, lengths = _split(cigars.values)

        def passed(uses: Array) -> Array:
            sums = offsets_of(lengths * uses[operations])
            return sums[:-1] - sums[cigars.offsets[rows]]

        return Elements(rows, operations, lengths, passed(_USES_READ), passed(_USES_REFERENCE))

    def aligned(self) -> "Elements":
        return self._where(_IS_ALIGNED[self.operation])

    def inner_indels(self, spans: Array) -> "Elements":
        """Those with some of their read's span on both sides."""
        is_inside = (self.in_reference > 0) & (self.in_reference + self.deleted < spans[self.row])
        return self._where(is_indel(self.operation) & (self.length > 0) & is_inside)

    @property
    def deleted(self) -> Array:
        return self.length * (self.operation == DELETION)

    def _where(self, mask: Array) -> "Elements":
        return Elements._make(column[mask] for column in self)


class Clips(NamedTuple):
    """How many bases are clipped from each read."""

    hard_left: Array
    soft_left: Array
    soft_right: Array
    hard_right: Array

    @staticmethod
    def of(cigars: Ragged) -> "Clips":
        """No CIGAR may be all clips."""

        def clipped(places: Array, kind: int) -> Array:
            operations, lengths = _split(cigars.values[places])
            return lengths * (operations == kind)

        first, last = cigars.offsets[:-1], cigars.offsets[1:] - 1
        left, right = clipped(first, HARD_CLIP), clipped(last, HARD_CLIP)
        soft = clipped(first + (left > 0), SOFT_CLIP), clipped(last - (right > 0), SOFT_CLIP)
        return Clips(left, *soft, right)

    def around(self, *elements: Array) -> Ragged:
        """CIGARs of these clips around one element from each array, less the empty elements."""
        left = self.hard_left << 4 | HARD_CLIP, self.soft_left << 4 | SOFT_CLIP
        right = self.soft_right << 4 | SOFT_CLIP, self.hard_right << 4 | HARD_CLIP
        table = np.column_stack([*left, *elements, *right]).astype(np.uint32)
        is_used = table >> 4 > 0
        return Ragged(table[is_used], offsets_of(is_used.sum(axis=1)))


def is_indel(operations: Array) -> Array:
    return (operations == INSERTION) | (operations == DELETION)


def count_indels(cigars: Ragged) -> Array:
    return _sum_rows(cigars, is_indel(cigars.values & 15))


def is_plain(cigars: Ragged, clips: Clips, read_lengths: Array) -> Array:
    """Which CIGARs fit their reads, and have nothing but matches and indels between their clips."""
    operations, lengths = _split(cigars.values)
    is_other = np.isin(operations, (SKIP, PADDING, SOFT_CLIP, HARD_CLIP))
    return (
        (_sum_rows(cigars, lengths * is_other) == sum(clips))
        & (_sum_rows(cigars, lengths * _USES_READ[operations]) == read_lengths)
        & (read_lengths > clips.soft_left + clips.soft_right)
    )


def _split(elements: Array) -> tuple[Array, Array]:
    return elements & 15, (elements >> 4).astype(np.int64)


def _sum_rows(cigars: Ragged, amounts: Array) -> Array:
    return np.diff(offsets_of(amounts)[cigars.offsets])
