"""The differences between two spellings of one stretch, by global alignment with GATK's scores."""

import numpy as np

from gpfdask.haplotypes.events import Event, fit_together
from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

MATCH, MISMATCH, OPEN, EXTEND = 200, -150, -260, -11
IMPOSSIBLE = -(1 << 30)
DIAGONAL, INSERTED, DELETED = range(3)
INSERTION_GOES_ON, DELETION_GOES_ON = 4, 8


def events_between(bases: Array, start: int, end: int, spelling: Array) -> list[Event]:
    """The events that turn the reference from start to end into another spelling."""
    events: list[Event] = []
    for a, b, c, d in reversed(_differences(bases[start:end], spelling).tolist()):
        event = Event(start + a, start + b, spelling[c:d].tobytes())
        if events and not fit_together(events[-1], event):
            first = events.pop()
            events += _replacing(bases, first.start, event.end, first.bases + event.bases)
        else:
            events.append(event)
    return events


def _replacing(bases: Array, start: int, end: int, new: bytes) -> list[Event]:
    """A deletion that touches an insertion, as events that fit together: one indel, and SNPs."""
    shared = min(end - start, len(new))
    indel = Event(start, end - shared, new[: len(new) - shared])
    pairs = enumerate(new[len(new) - shared :], end - shared)
    snps = [Event(at, at + 1, bytes([base])) for at, base in pairs if base != bases[at]]
    return [indel, *snps] if indel.growth else snps


@kernel
def _differences(reference: Array, spelling: Array) -> Array:
    """Rows of (start, end) in the reference and (start, end) in the spelling, from the right.

    Each is one mismatch, one insertion or one deletion.
    """
    ours, theirs, shared = len(reference), len(spelling), 0
    while ours and theirs and reference[ours - 1] == spelling[theirs - 1]:
        ours, theirs = ours - 1, theirs - 1
    while shared < min(ours, theirs) and reference[shared] == spelling[shared]:
        shared += 1
    moves = _align(reference[shared:ours], spelling[shared:theirs])
    found, count = np.empty((ours + theirs, 4), np.int64), 0
    while ours > shared or theirs > shared:
        back_ours, back_theirs = _step_back(moves, ours - shared, theirs - shared)
        if back_ours != back_theirs or reference[ours - 1] != spelling[theirs - 1]:
            found[count, 0], found[count, 1] = ours - back_ours, ours
            found[count, 2], found[count, 3] = theirs - back_theirs, theirs
            count += 1
        ours, theirs = ours - back_ours, theirs - back_theirs
    return found[:count]


@helper
def _align(reference: Array, spelling: Array) -> Array:
    """Gotoh's recurrence. Each cell tells its best move, and whether its gaps are extensions."""
    moves = np.zeros((len(reference) + 1, len(spelling) + 1), np.uint8)
    best = np.zeros(len(spelling) + 1, np.int64)
    deleted = np.full(len(spelling) + 1, IMPOSSIBLE)
    for column in range(1, len(best)):
        best[column] = OPEN + (column - 1) * EXTEND
    for line in range(1, len(moves)):
        corner, inserted = best[0], IMPOSSIBLE
        best[0] = OPEN + (line - 1) * EXTEND
        for column in range(1, len(best)):
            goes_on = INSERTION_GOES_ON * (inserted + EXTEND >= best[column - 1] + OPEN)
            goes_on |= DELETION_GOES_ON * (deleted[column] + EXTEND >= best[column] + OPEN)
            inserted = max(inserted + EXTEND, best[column - 1] + OPEN)
            deleted[column] = max(deleted[column] + EXTEND, best[column] + OPEN)
            aligned = corner + (MATCH if reference[line - 1] == spelling[column - 1] else MISMATCH)
            corner, best[column] = best[column], max(aligned, inserted, deleted[column])
            gap = INSERTED if best[column] == inserted else DELETED
            moves[line, column] = goes_on | (DIAGONAL if best[column] == aligned else gap)
    return moves


@helper
def _step_back(moves: Array, line: int, column: int) -> tuple[int, int]:
    """How many bases of each sequence the last match or whole gap before a cell takes."""
    if line == 0 or column == 0:
        return line, column
    move, length = moves[line, column] & 3, 1
    if move == DIAGONAL:
        return 1, 1
    if move == INSERTED:
        while moves[line, column - length + 1] & INSERTION_GOES_ON:
            length += 1
        return 0, length
    while moves[line - length + 1, column] & DELETION_GOES_ON:
        length += 1
    return length, 0
