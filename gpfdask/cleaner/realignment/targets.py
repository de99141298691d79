"""Where to realign: chains of indels, each linked to the next by a read that covers both."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.cigars import Elements, count_indels
from gpfdask.cleaner.realignment.indels import Indels
from gpfdask.cleaner.realignment.limits import MAX_SPAN, MAX_TARGET
from gpfdask.reads.flags import DUPLICATE, MATE_UNMAPPED, PAIRED, QC_FAIL, SECONDARY, UNMAPPED
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads

NO_MAPQ = 255


class Stretches(NamedTuple):
    """Half-open stretches between coordinates, in the order of their starts."""

    start: Array
    end: Array

    def take(self, rows: Array) -> "Stretches":
        return Stretches(self.start[rows], self.end[rows])

    def overlapped_by(self, start: Array, end: Array) -> Array:
        """The first stretch that each of the others overlaps, or -1. Ours must lie apart."""
        first = np.searchsorted(self.end, start, "right")
        return np.where(np.r_[self.start, np.iinfo(np.int64).max][first] < end, first, -1)

    def to_spans(self) -> Spans:
        contig, start = np.divmod(self.start, 1 << 32)
        return Spans(contig, start, start + self.end - self.start)


def takes_part(reads: Reads, spans: Array) -> Array:
    has_mapped_mate = reads.flag & (PAIRED | MATE_UNMAPPED) == PAIRED
    return (
        (reads.flag & (UNMAPPED | SECONDARY | QC_FAIL) == 0)
        & (reads.contig >= 0)
        & (reads.pos >= 0)
        & (reads.mapq > 0)
        & ~(has_mapped_mate & (reads.mate_contig != reads.contig))
        & (spans > 0)
        & (spans <= MAX_SPAN)
    )


def find_targets(reads: Reads, rows: Array, extents: Stretches, known: Indels) -> Stretches:
    """The targets, from the reads that take part. None of these overlaps two targets.

    A dense catalogue chains its indels without end. There, only those that reads show count.
    """
    places, deleted = _gaps(reads, rows, extents)
    whole = _short_chains(np.r_[places, known.place], np.r_[deleted, known.deleted], extents)
    shown = _short_chains(places, deleted, extents)
    rest = shown.take(whole.overlapped_by(*shown) < 0)
    targets = Stretches(*map(np.concatenate, zip(whole, rest, strict=True)))
    return targets.take(np.argsort(targets.start))


def _short_chains(places: Array, deleted: Array, reads: Stretches) -> Stretches:
    # An insertion is an event at the bases on both sides.
    events = Stretches(places - (deleted == 0), places + np.maximum(deleted, 1))
    chains = _chain(events.take(np.argsort(events.start)), reads)
    return chains.take(chains.end - chains.start <= MAX_TARGET)


def _gaps(reads: Reads, rows: Array, extents: Stretches) -> tuple[Array, Array]:
    """The place of each indel in a trusted read, and the bases that it deletes."""
    is_trusted = (reads.flag & DUPLICATE == 0) & (reads.mapq != NO_MAPQ)
    is_witness = (is_trusted & (count_indels(reads.cigar) > 0))[rows]
    rows, extents = rows[is_witness], extents.take(is_witness)
    gaps = Elements.of(reads.cigar.take(rows)).inner_indels(extents.end - extents.start)
    return extents.start[gaps.row] + gaps.in_reference, gaps.deleted


def _chain(events: Stretches, reads: Stretches) -> Stretches:
    if len(events.start) == 0:
        return events
    ends = np.maximum.accumulate(events.end)
    furthest = np.maximum.accumulate(np.r_[0, reads.end])[np.searchsorted(reads.start, ends)]
    breaks = events.start[1:] >= np.maximum(furthest, ends)[:-1]
    return Stretches(events.start[np.r_[True, breaks]], ends[np.r_[breaks, True]])
