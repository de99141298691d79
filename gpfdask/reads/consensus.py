"""Makes one better read of the copies of each end of a molecule.

Copies begin at the same base, so those that have the same gaps can vote cycle by cycle. Each
strand of a duplex first votes alone, since damage and early errors of PCR are in all its copies.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads import flags
from gpfdask.reads.cigar import DELETION, HARD_CLIP, INSERTION, SKIP, split, uses_reference
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.molecules import Molecules
from gpfdask.reads.ragged import Array, Ragged, hash_rows, offsets_of, row
from gpfdask.reads.schema import NO_QUALITY, Reads
from gpfdask.reads.unclipped import five_primes

# Qualities, on the Phred scale
ONE_STRAND, BOTH_STRANDS = 45, 60  # the most that any number of copies can give
LEAST_VOTE, NO_CALL = 6, 2
MISREAD = 20  # dissent beyond this is in the copies themselves, so it counts twice

LETTERS = np.frombuffer(b"ACGT", np.uint8)
UNUSED = flags.UNMAPPED | flags.NOT_PRIMARY | flags.QC_FAIL


class Voters(NamedTuple):
    """The copies that have a say in each consensus, as rows of the reads."""

    rows: Ragged
    is_b_strand: Array  # by read
    is_reverse: Array


def consensus_reads(reads: Reads, library: Array) -> Reads:
    """The sorted reads, with one for each end of a molecule in the place of all its copies.

    That one has the name and flags of the copy that is no duplicate. `library` is by read.
    """
    molecules = Molecules.of(reads.tags)
    rows, family = _families(reads, molecules, library)
    is_first = np.diff(family, prepend=-1) != 0
    is_kept = ~molecules.is_known | (reads.flag & flags.DUPLICATE == 0)
    is_kept[rows[~is_first]] = False

    is_reverse = reads.flag & flags.REVERSE != 0
    gaps = _describe_gaps(reads.pos[rows], is_reverse[rows], reads.cigar.take(rows))
    agrees = _with_elected_gaps(family, molecules.is_b_strand[rows], *gaps)
    by_family = Ragged(rows[agrees], offsets_of(np.bincount(family[agrees])))
    led = np.flatnonzero(is_kept[rows[is_first]])
    leaders, voters = rows[is_first][led], by_family.take(led)

    models = np.arange(reads.size)  # whose alignment each read takes
    models[leaders] = voters.values[voters.offsets[:-1]]
    kept = np.flatnonzero(is_kept)
    aligned = "pos", "cigar", "seq", "qual"
    columns = reads._asdict().items()
    made = Reads._make(x.take(models[kept] if name in aligned else kept) for name, x in columns)
    ballot = Voters(voters, molecules.is_b_strand, is_reverse)
    _vote(made.seq, made.qual, kept.searchsorted(leaders), ballot, reads.seq, reads.qual)
    return made.sorted()


def _families(reads: Reads, molecules: Molecules, library: Array) -> tuple[Array, Array]:
    """The rows of the copies, by family and with the unflagged first, and the family of each."""
    is_copy = molecules.is_known & (reads.flag & UNUSED == 0) & (reads.seq.lengths > 0)
    rows = np.flatnonzero(is_copy)
    rows = rows[reads.qual.values[reads.qual.offsets[rows]] != NO_QUALITY]
    flag, is_reverse = reads.flag[rows], reads.flag & flags.REVERSE != 0
    # The first read of one strand covers the end that the second read of the other does.
    side = (flag & flags.SECOND != 0) ^ molecules.is_b_strand[rows]
    keys = (
        five_primes(reads.pos, is_reverse, reads.cigar)[rows] * 4 + is_reverse[rows] * 2 + side,
        library[rows].astype(np.int64) << 32 | reads.contig[rows],
        molecules.number[rows],
    )
    order = np.lexsort([flag, hash_rows(reads.name)[rows], flag & flags.DUPLICATE, *keys])
    return rows[order], _numbered(*(key[order] for key in keys))


def _with_elected_gaps(family: Array, is_b_strand: Array, layout: Array, gaps: Array) -> Array:
    """A mask of the copies whose gaps are those of their molecule.

    Each strand goes by its majority. In a tie, or where the strands differ, the fewest gaps win.
    """
    order = np.lexsort([layout, is_b_strand, family])
    strand = _numbered(family[order], is_b_strand[order])
    party = _numbered(strand, layout[order])
    firsts = np.flatnonzero(np.diff(party, prepend=-1))
    speakers, sizes = order[firsts], np.bincount(party)
    winners = _best_of_each(strand[firsts], gaps[speakers], -sizes)
    speakers, sizes = speakers[winners], sizes[winners]
    elected = speakers[_best_of_each(family[speakers], -sizes, gaps[speakers])]
    return layout == layout[elected][family]


def _numbered(*keys: Array) -> Array:
    """A number from 0 for each run of equal rows."""
    is_new = np.zeros(len(keys[0]), bool)
    is_new[1:] = np.any([key[1:] != key[:-1] for key in keys], axis=0)
    return np.cumsum(is_new)


def _best_of_each(group: Array, *keys: Array) -> Array:
    """The row of each group that sorts first by the keys, of which the last weighs most."""
    order = np.lexsort([*keys, group])
    return order[np.diff(group[order], prepend=-1) != 0]


@kernel
def _describe_gaps(pos: Array, is_reverse: Array, cigars: Ragged) -> tuple[Array, Array]:
    """For each alignment, a hash of all that shifts its cycles, and its number of gaps."""
    layouts, gaps = np.zeros(len(pos), np.int64), np.zeros(len(pos), np.int64)
    for index in range(len(pos)):
        elements, at = row(cigars, index), np.int64(pos[index])
        first_cycle = len(elements) - 1 if is_reverse[index] else 0
        for number in range(len(elements)):
            operation, length = split(elements[number])
            is_gap = operation in (INSERTION, DELETION, SKIP)
            if is_gap or (operation == HARD_CLIP and number == first_cycle):
                layouts[index] = (layouts[index] * 1_000_003 + at) * 1_000_003 + elements[number]
                gaps[index] += is_gap
            at += length * uses_reference(operation)
    return layouts, gaps


@kernel
def _vote(
    new_seqs: Ragged, new_quals: Ragged, targets: Array, voters: Voters, seqs: Ragged, quals: Ragged
) -> None:
    """Rewrite the bases and qualities of the `targets` that have several voters."""
    for index in range(len(targets)):
        copies, seq = row(voters.rows, index), row(new_seqs, targets[index])
        if len(copies) < 2:
            continue
        votes = np.zeros((len(seq), 3, 4), np.int64)  # of each strand, and then of the two
        for copy in copies:
            strand, letters = votes[:, int(voters.is_b_strand[copy])], row(seqs, copy)
            shift = (len(seq) - len(letters)) * voters.is_reverse[copy]
            _add_votes(strand, letters, row(quals, copy), shift)
        qual = row(new_quals, targets[index])
        for at in range(len(seq)):
            for side in range(2):
                base, margin = _count(votes[at, side])
                votes[at, 2, base] += min(margin, ONE_STRAND)
            base, margin = _count(votes[at, 2])
            seq[at] = LETTERS[base] if margin else ord("N")
            qual[at] = max(min(margin, BOTH_STRANDS), NO_CALL)


@helper
def _add_votes(votes: Array, seq: Array, qual: Array, shift: int) -> None:
    for at in range(max(-shift, 0), min(len(seq), len(votes) - shift)):
        if BASE_CODES[seq[at]] < 4 and qual[at] >= LEAST_VOTE:
            votes[at + shift, BASE_CODES[seq[at]]] += qual[at]


@helper
def _count(votes: Array) -> tuple[int, int]:
    """The base with the most votes, and by how much it leads all others together."""
    best = 0
    for base in range(1, 4):
        best = base if votes[base] > votes[best] else best
    dissent = votes[0] + votes[1] + votes[2] + votes[3] - votes[best]
    return best, max(votes[best] - dissent - max(dissent - MISREAD, 0), 0)
