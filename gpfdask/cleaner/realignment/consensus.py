"""A consensus is a window with one indel applied: a guess at the sample's sequence."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.indels import Indels
from gpfdask.cleaner.realignment.limits import MAX_CONSENSUSES
from gpfdask.cleaner.realignment.pile import Pile, Windows
from gpfdask.cleaner.realignment.targets import Stretches
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array, Ragged, gather, hash_rows, join, row


class Consensuses(NamedTuple):
    window: Array
    offset: Array  # of the indel, as far left as it can go
    deleted: Array
    inserted: Array  # a number of bases
    bases: Ragged

    def take(self, rows: Array) -> "Consensuses":
        return Consensuses._make(column.take(rows) for column in self)


def propose(
    known: Indels, observed: Indels, targets: Stretches, windows: Windows, pile: Pile
) -> Consensuses:
    """The best supported distinct consensuses of each window that has reads in the pile.

    They come in the order that breaks ties, which is not the reads': known, then from the left.
    """
    indels = Indels.concat(known, observed)
    window, rows = _locate(indels, targets, windows, pile)
    every = _apply(indels.take(rows), window, windows)
    is_observed, hashes = rows >= len(known.place), hash_rows(every.bases)

    order = np.lexsort((is_observed, hashes, window))
    is_new = (np.diff(window[order], prepend=-1) != 0) | (np.diff(hashes[order], prepend=-1) != 0)
    distinct, support = order[is_new], np.bincount(np.cumsum(is_new) - 1, is_observed[order])

    precedence = hashes, every.offset, is_observed
    best = distinct[
        np.lexsort([*(key[distinct] for key in precedence), -support, window[distinct]])
    ]
    rank = np.arange(len(best)) - np.searchsorted(window[best], window[best])
    best = best[rank < MAX_CONSENSUSES]
    return every.take(best[np.lexsort([key[best] for key in (*precedence, window)])])


def _locate(
    indels: Indels, targets: Stretches, windows: Windows, pile: Pile
) -> tuple[Array, Array]:
    """The windows and the rows of the indels that reads of the pile could have."""
    window = targets.overlapped_by(indels.place, indels.place + 1)
    rows = np.flatnonzero(np.isin(window, pile.window))
    window = window[rows]
    offset = indels.place[rows] - windows.start[window]
    fits = (offset > 0) & (offset + indels.deleted[rows] < windows.bases.lengths[window])
    return window[fits], rows[fits]


def _apply(indels: Indels, window: Array, windows: Windows) -> Consensuses:
    reference, offset = windows.bases, indels.place - windows.start[window]
    starts, ends = reference.offsets[window], reference.offsets[window + 1]
    resumes = starts + offset + indels.deleted
    before = gather(reference.values, starts, offset)
    bases = join(before, indels.inserted, gather(reference.values, resumes, ends - resumes))
    consensuses = Consensuses(window, offset, indels.deleted, indels.inserted.lengths, bases)
    _left_align(consensuses, reference)
    return consensuses


@kernel
def _left_align(consensuses: Consensuses, windows: Ragged) -> None:
    """Move each indel left for as long as the same bases follow it in consensus and window."""
    for index in range(len(consensuses.offset)):
        reference = row(windows, consensuses.window[index])[consensuses.deleted[index] :]
        bases = row(consensuses.bases, index)[consensuses.inserted[index] :]
        offset = consensuses.offset[index]
        while offset and bases[offset - 1] == reference[offset - 1]:
            offset -= 1
        consensuses.offset[index] = offset
