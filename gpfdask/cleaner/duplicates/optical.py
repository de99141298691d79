"""Where on the flow cell a read lay, and which duplicates lay so close that they are one cluster.

A location is one number that sorts as (tile, x, y) does. Each of the three is cut to a signed
16 bits, as in Picard 2, whose choices among equal duplicates depend on it.
"""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array, Ragged, row

NOWHERE = 0x7FFF_7FFF_7FFF  # (-1, -1, -1)
BEFORE_UMI = 1 << 48  # marks a location that Picard would not find

_COLUMN = 1 << 18  # room for any y, and any distance on either side of it
_TILE = _COLUMN * _COLUMN


@kernel
def locations(names: Ragged) -> Array:
    """Parse Illumina's names: of 5 or 7 fields, or of 8 with a UMI last."""
    found = np.empty(len(names.offsets) - 1, np.int64)
    for index in range(len(found)):
        found[index] = _location(row(names, index))
    return found


def is_located(location: Array) -> Array:
    return location >> 32 & 0xFFFF != NOWHERE >> 32


def as_picard_reads(location: Array) -> Array:
    return np.where(location & BEFORE_UMI, NOWHERE, location)


def find_optical(family: Array, location: Array, distance: int) -> Array:
    """Mark all but one of each chain of neighbours: reads of one family and tile, close in x and y.

    A tile is cut into columns so narrow that only y matters within one. That leaves a sort and a
    few sweeps, however many duplicates there are.
    """
    distance = min(distance, 0xFFFF)
    rows = np.flatnonzero(is_located(location))
    tile, x, y = (location[rows] >> shift & 0xFFFF for shift in (32, 16, 0))
    _, tile = np.unique(family[rows] << 16 | tile, return_inverse=True)
    place = tile * _TILE + x // (distance + 1) * _COLUMN + y
    by_place = np.argsort(place)
    is_optical = np.zeros(len(location), bool)
    leaders = _cluster(place[by_place], x[by_place], distance)
    is_optical[rows[by_place]] = leaders != np.arange(len(rows))
    return is_optical


@helper
def _location(name: Array) -> int:
    colons = 0
    for at in range(len(name)):
        colons += name[at] == ord(":")
    if colons not in (4, 6, 7):
        return NOWHERE
    location, at = 0, 0
    for field in range(1, min(colons, 6) + 1):
        while name[at] != ord(":"):
            at += 1
        at += 1
        if field > min(colons, 6) - 3:
            number, end = _number(name, at)
            if end == at:
                return NOWHERE
            location, at = location << 16 | (number + 0x8000) & 0xFFFF, end
    return location | BEFORE_UMI * (colons == 7)


@helper
def _number(text: Array, start: int) -> tuple[int, int]:
    """The number at `start`, and where it ends: at `start` if there is none."""
    is_negative = start < len(text) and text[start] == ord("-")
    number, end = 0, start
    for at in range(start + is_negative, len(text)):
        if not ord("0") <= text[at] <= ord("9"):
            break
        number, end = (number * 10 + text[at] - ord("0")) & 0xFFFF, at + 1
    return -number if is_negative else number, end


@kernel
def _cluster(place: Array, x: Array, distance: int) -> Array:
    """A forest with one tree for each cluster: the parent of each read."""
    leaders = np.empty(len(place), np.int64)
    for index in range(len(place)):
        follows = index > 0 and place[index] - place[index - 1] <= distance
        leaders[index] = leaders[index - 1] if follows else index
    for shift in (_COLUMN, _COLUMN + distance):
        _join_columns(leaders, place, x, shift, distance)
    return leaders


@helper
def _join_columns(leaders: Array, place: Array, x: Array, shift: int, distance: int) -> None:
    """Join each read to the stretch of `distance` that starts `shift` places before it.

    The reads of such a stretch are one cluster already, so only the one furthest right matters.
    The queue holds those that may yet be the furthest.
    """
    queue = np.empty(len(place), np.int64)
    head = tail = coming = 0
    for index in range(len(place)):
        start = place[index] - shift
        while place[coming] <= start + distance:
            while tail > head and x[queue[tail - 1]] <= x[coming]:
                tail -= 1
            queue[tail] = coming
            tail, coming = tail + 1, coming + 1
        while head < tail and place[queue[head]] < start:
            head += 1
        if head < tail and x[index] - x[queue[head]] <= distance:
            leaders[_root(leaders, index)] = _root(leaders, queue[head])


@helper
def _root(leaders: Array, index: int) -> int:
    while leaders[index] != index:
        leaders[index] = leaders[leaders[index]]
        index = leaders[index]
    return index
