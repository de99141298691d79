"""Write new alignments into their records, and into those of their mates."""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from gpfdask.cleaner.realignment.limits import MAX_MATE_DISTANCE, MAX_MOVE, MAX_SPAN
from gpfdask.cleaner.realignment.targets import NO_MAPQ
from gpfdask.reads import cigar
from gpfdask.reads.edits import edits
from gpfdask.reads.genome import Genome
from gpfdask.reads.mates import with_mate_fields
from gpfdask.reads.nearby_mates import mate_rows
from gpfdask.reads.ragged import Array, Ragged, join
from gpfdask.reads.schema import Reads
from gpfdask.reads.tags import has_tag, integer_tag, text_tag, with_tags, without_tag

_MAPQ_BONUS = 10
_CHANGING_NUMBERS = "flag", "pos", "mapq", "mate_contig", "mate_pos", "tlen"


class Alignments(NamedTuple):
    row: Array
    pos: Array
    cigar: Ragged
    cost: Array

    def where(self, mask: Array) -> "Alignments":
        return Alignments._make(column.take(np.flatnonzero(mask)) for column in self)


def rewrite(reads: Reads, genome: Genome, spans: Array, new: Alignments) -> tuple[Reads, Array]:
    """The reads with those of the new alignments that are allowed, and the rows of these."""
    new = new.where(_is_small_change(reads, spans, new))
    mates = mate_rows(reads, new.row, reads.read_group, MAX_MATE_DISTANCE)
    is_free = (mates < 0) | _can_follow(reads, spans, mates)
    new, mates = new.where(is_free), mates[is_free]
    if len(new.row) == 0:
        return reads, new.row

    others = np.setdiff1d(mates[mates >= 0], new.row)
    rows = np.r_[new.row, others]
    some = Reads.concat([_realigned(reads.take(new.row), genome, new), reads.take(others)])
    some = with_mate_fields(some, _partners(rows, mates))
    return _replace_rows(reads, rows, some), new.row


def _is_small_change(reads: Reads, spans: Array, new: Alignments) -> Array:
    shift = new.pos - reads.pos[new.row]
    end_shift = shift + cigar.reference_lengths(new.cigar) - spans[new.row]
    texts = (cigar.to_text(each).to_binary() for each in (reads.cigar.take(new.row), new.cigar))
    differs = np.asarray(pc.not_equal(*texts))
    return differs & (np.maximum(np.abs(shift), np.abs(end_shift)) <= MAX_MOVE)


def _can_follow(reads: Reads, spans: Array, mates: Array) -> Array:
    """A long or split mate has records in stretches that never see the read move."""
    rows = np.maximum(mates, 0)
    return (spans[rows] <= MAX_SPAN) & ~has_tag(reads.tags.take(rows), "SA")


def _partners(rows: Array, mates: Array) -> Array:
    """The pairs by their places in `rows`, given the mates of the first rows."""
    order, paired = np.argsort(rows), np.flatnonzero(mates >= 0)
    theirs = order[np.searchsorted(rows, mates[paired], sorter=order)]
    partners = np.full(len(rows), -1)
    partners[theirs], partners[paired] = paired, theirs
    return partners


def _realigned(old: Reads, genome: Genome, new: Alignments) -> Reads:
    pos = new.pos.astype(old.pos.dtype)
    distances, descriptions = edits(genome, old.contig, pos, new.cigar, old.seq)
    tags = join(
        text_tag("OC", cigar.to_text(old.cigar)),
        integer_tag("OP", old.pos + 1, pos != old.pos),
        integer_tag("NM", distances, has_tag(old.tags, "NM")),
        text_tag("MD", descriptions, has_tag(old.tags, "MD")),
        integer_tag("UQ", new.cost, has_tag(old.tags, "UQ")),
    )
    raised = np.minimum(old.mapq, NO_MAPQ - 1 - _MAPQ_BONUS) + _MAPQ_BONUS
    return old._replace(
        pos=pos,
        mapq=np.maximum(raised, old.mapq),
        cigar=new.cigar,
        tags=with_tags(without_tag(old.tags, "OP"), tags),  # an earlier OP went with its OC
    )


def _replace_rows(reads: Reads, rows: Array, new: Reads) -> Reads:
    numbers = {field: getattr(reads, field).copy() for field in _CHANGING_NUMBERS}
    for field, column in numbers.items():
        column[rows] = getattr(new, field)
    cigars, tags = reads.cigar.replace(rows, new.cigar), reads.tags.replace(rows, new.tags)
    return reads._replace(cigar=cigars, tags=tags, **numbers)
