"""Finds where reads leave the reference beyond their primer, as they do at a long indel.

An aligner writes such an indel as a clip, and may keep the part of the read on either side of it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from gpfdask.cleaner.primers.ends import SLACK, Ends
from gpfdask.haplotypes.events import LONGEST_INDEL
from gpfdask.reads.genome import BASE_CODES
from gpfdask.reads.ragged import Array, Ragged

SHORTEST_CLIP = 4
WORD = 12  # the first bases of a read, by which its primer is known


class Junctions(NamedTuple):
    """One for each read that shows one, as seen from one side."""

    place: Array
    inner: Array  # the inner edge of the read's primer


def first_words(seq: Ragged, rows: Array) -> tuple[Array, Array]:
    """A number for the outermost bases of each read, on its left and on its right."""
    left, right = np.zeros((2, len(rows)), np.int64)
    for words, firsts in ((left, seq.offsets[rows]), (right, seq.offsets[rows + 1] - WORD)):
        for step in range(WORD):
            words[:] = words << 3 | BASE_CODES[seq.values.take(firsts + step, mode="clip")]
    return left, right


def junctions_of(ends: Ends, far: Ends, inner: Array, words: Array, is_guessed: bool) -> Junctions:
    """Those of the reads that start on one side. `far` is the other side of the same reads."""
    has_primer = ends.is_start & (inner > ends.read)
    # A primer dimer is clipped at the primer's edge, or by chance just beyond it.
    is_beyond = -far.read >= inner + (0 if is_guessed else SLACK)
    is_cut_short = has_primer & is_beyond & (far.soft_clip >= SHORTEST_CLIP)
    parts = (
        Junctions(-far.read[is_cut_short], inner[is_cut_short]),
        _before_deletions(ends, has_primer, inner, words),
    )
    return Junctions._make(map(np.concatenate, zip(*parts, strict=True)))


def _before_deletions(ends: Ends, has_primer: Array, inner: Array, words: Array) -> Junctions:
    """Of the reads whose start is clipped, and is that of other reads at a primer before them."""
    reads = pd.DataFrame({"word": words, "outer": ends.read, "inner": inner})
    primers = reads[has_primer & (ends.soft_clip == 0)].drop_duplicates().sort_values("outer")
    is_clipped = ends.is_start & (ends.soft_clip >= WORD)
    clips = {"word": words, "unclipped": ends.read - ends.soft_clip, "length": ends.soft_clip}
    found = pd.merge_asof(
        pd.DataFrame(clips)[is_clipped].sort_values("unclipped"),
        primers.assign(row=np.arange(len(primers)))[["word", "outer", "row"]],
        left_on="unclipped",
        right_on="outer",
        by="word",
        tolerance=LONGEST_INDEL,
    ).dropna()
    own = primers.iloc[found.row.astype(np.int64)]  # places are too large to pass through floats
    return Junctions(own.outer.to_numpy() + found.length.to_numpy(), own.inner.to_numpy())
