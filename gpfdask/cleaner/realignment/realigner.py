"""The steps of realignment, each taken for all targets of a partition at once."""

from typing import NamedTuple

import numpy as np

from gpfdask.cleaner.realignment.cigars import Clips, count_indels
from gpfdask.cleaner.realignment.consensus import propose
from gpfdask.cleaner.realignment.indels import Indels, known_indels, observed_indels
from gpfdask.cleaner.realignment.limits import MAX_READS
from gpfdask.cleaner.realignment.mismatches import Letters
from gpfdask.cleaner.realignment.moves import cleaning, moves_onto
from gpfdask.cleaner.realignment.pile import may_move, pile_up
from gpfdask.cleaner.realignment.records import Alignments, rewrite
from gpfdask.cleaner.realignment.search import choose, fit
from gpfdask.cleaner.realignment.targets import Stretches, find_targets, takes_part
from gpfdask.reads.cigar import reference_lengths
from gpfdask.reads.genome import Genome, Sites, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads


class Realigned(NamedTuple):
    reads: Reads  # the same rows, so no longer quite sorted; the same object if none changed
    changed: Array  # masks the reads with a new alignment, but not their mates
    abandoned: Spans  # the targets that had too many reads


def realign(reads: Reads, genome: Genome, sites: Sites) -> Realigned:
    """Realign sorted reads around known indels, and around those that any of them shows."""
    spans, known = reference_lengths(reads.cigar), known_indels(sites)
    rows = np.flatnonzero(takes_part(reads, spans))
    starts = coordinate(reads.contig[rows], reads.pos[rows])
    extents = Stretches(starts, starts + spans[rows])
    targets = find_targets(reads, rows, extents, known)

    target = targets.overlapped_by(*extents)
    is_used = target >= 0
    is_used[is_used] = may_move(reads, rows[is_used])
    is_deep = np.bincount(target[is_used], minlength=len(targets.start)) >= MAX_READS
    is_used[is_used] = ~is_deep[target[is_used]]
    used, window = np.unique(target[is_used], return_inverse=True)

    new = _new_alignments(reads, genome, known, targets.take(used), rows[is_used], window)
    reads, changed_rows = rewrite(reads, genome, spans, new)
    changed = np.zeros(reads.size, bool)
    changed[changed_rows] = True
    return Realigned(reads, changed, targets.take(is_deep).to_spans())


def _new_alignments(
    reads: Reads, genome: Genome, known: Indels, targets: Stretches, rows: Array, window: Array
) -> Alignments:
    pile, windows = pile_up(reads, genome, rows, window)
    letters = Letters(reads.seq.values, reads.qual.values, windows.bases.values)
    consensuses = propose(known, observed_indels(reads, pile.row), targets, windows, pile)
    chosen = choose(letters, pile, consensuses)
    fits, _ = fit(letters, pile, chosen)
    was_gapless = count_indels(reads.cigar.take(pile.row)) == 0
    moves = cleaning(moves_onto(chosen, pile, fits), letters, pile, windows, was_gapless)

    moved = pile.take(moves.read)
    pos = reads.pos[moved.row] + moves.offset - moved.offset
    cigars = Clips.of(reads.cigar.take(moved.row)).around(*moves.elements())
    return Alignments(moved.row, pos, cigars, moves.cost)
