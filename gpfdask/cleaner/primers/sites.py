"""Finds the primer at each end of a molecule: in a scheme, or guessed from stacks of reads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.primers.ends import SLACK, Ends
from gpfdask.formats.primers.pairing import LEFT, RIGHT
from gpfdask.formats.primers.reading import Scheme
from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array

NOWHERE = -(1 << 62)  # a place before all others
GUESSED_LENGTH = 30  # few primers are longer
LEAST_STACK, LEAST_STACK_SHARE = 2, 0.05  # of the ends within a primer's length


class Primers(NamedTuple):
    """The primers of one side, in order, as places. The first stands for none."""

    outer: Array
    inner: Array  # the furthest that it, or a primer before it, reaches
    insert_end: Array  # where its amplicon's other primer begins, as a place of that side

    @staticmethod
    def of(outer: Array, inner: Array, insert_end: Array | int = NOWHERE) -> "Primers":
        order = np.lexsort([inner, outer])
        columns = (np.r_[NOWHERE, x[order]] for x in np.broadcast_arrays(outer, inner, insert_end))
        outer, inner, insert_end = columns
        return Primers(outer, np.maximum.accumulate(inner), np.asarray(insert_end))

    def at(self, places: Array) -> Array:
        """The number of the primer in which each molecule ends, or just before which; else 0."""
        last = self.outer.searchsorted(places, "right") - 1
        near = self.outer.searchsorted(places + SLACK, "right") - 1
        found = np.where(self.outer[last] == places, last, near)
        return found * (self.inner[found] > places)

    def begin_at(self, places: Array) -> Array:
        """A mask of the places that are a primer's outer edge, or nearly."""
        return abs(self.outer[self.at(places)] - places) <= SLACK

    def have_edge_at(self, places: Array) -> Array:
        """The same, or the inner edge, at which a read starts that has been trimmed."""
        return self.begin_at(places) | np.isin(places, self.inner)


def listed(scheme: Scheme, contigs: Sequence[str]) -> tuple[Primers, Primers]:
    """A scheme's left and right primers. One whose side is not known counts as both."""
    numbers = {name: number for number, name in enumerate(contigs)}
    rows = scheme.primers[scheme.primers.contig.isin(numbers)]
    contig, amplicon = rows.contig.map(numbers).to_numpy(np.int64), rows.amplicon.to_numpy()
    start, end = (coordinate(contig, rows[edge].to_numpy()) for edge in ("start", "end"))
    first, last = (
        coordinate(contig, np.append(scheme.amplicons[edge].to_numpy(np.int64), 0)[amplicon])
        for edge in ("insert_start", "insert_end")
    )
    left = np.array([start, end, np.where(amplicon < 0, NOWHERE, -last)])
    right = np.array([-end, -start, np.where(amplicon < 0, NOWHERE, first)])
    return Primers.of(*left[:, rows.side != RIGHT]), Primers.of(*right[:, rows.side != LEFT])


def listed_cuts(ends: Ends, primers: Primers, other_ends: Ends, others: Primers) -> Array:
    """Where the primer ends that each read's molecule has on one side; NOWHERE without one."""
    own = primers.at(ends.molecule)
    outer = primers.outer[own]
    # A read with more bases than the primer has room for lies across a long indel.
    is_split = (ends.read > outer + SLACK) & (ends.read - ends.soft_clip < outer - SLACK)
    is_split &= ends.is_start
    # A lone read may stop in a neighbour's primer site. Its start tells which amplicon it is of.
    insert_end = others.insert_end[others.at(other_ends.molecule)]
    stops_inside = (ends.read >= insert_end) & (insert_end != NOWHERE) & (ends.read > outer)
    stops_inside &= ends.is_open & others.begin_at(other_ends.molecule)
    return np.where(is_split | stops_inside, NOWHERE, primers.inner[own])


def guessed_cuts(ends: Ends, is_short: Array) -> tuple[Array, Array]:
    """As `listed_cuts`, with a primer wherever many molecules end; and a mask of those molecules.

    A lone read is taken to end with its molecule if it `is_short`, as trimming and merging make it.
    """
    is_whole = ends.is_open & is_short & (ends.soft_clip == 0)
    is_seen = (ends.is_start | is_whole) & ~ends.is_trimmed
    seen = np.sort(ends.read[is_seen])
    places, sizes = np.unique(seen, return_counts=True)
    around = seen.searchsorted(places + GUESSED_LENGTH) - seen.searchsorted(places - GUESSED_LENGTH)
    stacks = places[sizes >= np.maximum(LEAST_STACK, LEAST_STACK_SHARE * around)]
    primers = Primers.of(stacks, stacks + GUESSED_LENGTH)
    is_stacked = np.isin(ends.molecule, stacks)
    has_primer = ~ends.is_open | is_whole | primers.begin_at(ends.molecule)
    return np.where(has_primer, primers.inner[primers.at(ends.molecule)], NOWHERE), is_stacked
