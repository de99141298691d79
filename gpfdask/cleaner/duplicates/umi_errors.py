"""Tells which of the UMIs at one place are misreadings of others.

A UMI joins a neighbour, one letter away, that has about twice its reads or more, as in fgbio and
UMI-tools. Where short UMIs are crowded, as at an amplicon, most have such a neighbour by chance. So
the error must also be likelier than another molecule with that UMI.
"""

import numpy as np

from gpfdask.cleaner.duplicates.umis import count_letter
from gpfdask.reads.ragged import Array, Ragged, hash_rows

ERROR = 0.001  # the chance that a read shows one particular wrong letter
LETTERS = 6  # ACGTN and the dash: no more UMIs can differ at one position alone


def mixed(*columns: Array) -> Array:
    """A hash of each row of some columns of integers, from 1 to 2^63."""
    state = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        state = (state + column.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        state = (state ^ state >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
        state ^= state >> np.uint64(29)
    return (state >> np.uint64(1)).astype(np.int64) | 1


def molecules_of(places: Array, umis: Ragged) -> Array:
    """A number for each template's molecule: a hash of its place and its corrected UMI."""
    codes, firsts, distinct, reads = np.unique(
        mixed(places, hash_rows(umis)), return_index=True, return_inverse=True, return_counts=True
    )
    crowded = np.flatnonzero(_how_many_share(places[firsts]) > 1)
    rows = firsts[crowded]
    codes[crowded] = codes[crowded[_roots(places[rows], umis.take(rows), reads[crowded])]]
    return codes[distinct]


def _roots(places: Array, umis: Ragged, reads: Array) -> Array:
    """For each distinct UMI of a place, the one that it is taken for. Ties go by the order."""
    child, parent, at_n = _neighbours(places, umis)
    # Of equally common UMIs, the one among more reads of its neighbours is the origin.
    support = np.bincount(child, reads[parent], len(reads))
    by_merit = np.lexsort([-support, -reads, count_letter(umis, "N")])
    merit = np.argsort(by_merit)

    few, many = reads[child], reads[parent]
    others = _how_many_share(mixed(places, reads))[child] - 1 - (few == many)
    by_chance = others / 4.0 ** (umis.lengths - count_letter(umis, "-"))[child]
    by_error = ERROR * many / few**3  # an error of early PCR gets many reads, but is rare
    is_error = at_n | ((few <= many // 2 + 1) & (by_error >= by_chance))

    best = merit.copy()
    np.minimum.at(best, child[is_error], merit[parent[is_error]])
    roots = by_merit[best]
    while not np.array_equal(roots, further := roots[roots]):
        roots = further
    return roots


def _neighbours(places: Array, umis: Ragged) -> tuple[Array, Array, Array]:
    """All ordered pairs of a place's UMIs that differ in one letter, and if the first's is N.

    With one position blanked at a time, such UMIs sort next to each other.
    """
    width = int(umis.lengths.max(initial=0))
    letters = np.zeros((width, umis.size), np.uint8)
    letters.T[np.arange(width) < umis.lengths[:, None]] = umis.values
    weights = mixed(np.arange(width))
    whole = places + sum(weight * column for weight, column in zip(weights, letters, strict=True))
    pairs = [np.empty((3, 0), np.int64)]
    for weight, column in zip(weights, letters, strict=True):
        order = np.argsort(blanked := whole - weight * column)
        blanked = blanked[order]
        for step in range(1, LETTERS):
            same = np.flatnonzero(blanked[step:] == blanked[:-step])
            for child, parent in (same, same + step), (same + step, same):
                is_n = column[order[child]] == ord("N")
                pairs.append(np.array([order[child], order[parent], is_n]))
    child, parent, at_n = np.hstack(pairs)
    return child, parent, at_n != 0


def _how_many_share(keys: Array) -> Array:
    _, distinct, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[distinct]
