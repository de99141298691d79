"""The molecules that reads are copies of, as their tag MI names them."""

from typing import NamedTuple

import numpy as np

from gpfdask.reads.ragged import Array, Ragged, gather, hash_rows
from gpfdask.reads.tags import text_values


def has_molecule(tags: Ragged) -> Array:
    """A mask of the reads whose molecule is known."""
    return text_values(tags, "MI").lengths > 0


class Molecules(NamedTuple):
    """An entry for each read."""

    is_known: Array
    number: Array  # a hash of MI, without the strand
    is_b_strand: Array  # of a duplex, whose MI ends in /A or /B

    @staticmethod
    def of(tags: Ragged) -> "Molecules":
        labels = text_values(tags, "MI")
        rows = np.flatnonzero(labels.lengths > 2)
        slash, letter = (labels.values[labels.offsets[rows + 1] - back] for back in (2, 1))
        strand = np.zeros(labels.size, np.uint8)
        strand[rows] = letter * ((slash == ord("/")) & np.isin(letter, list(b"AB")))
        stems = gather(labels.values, labels.offsets[:-1], labels.lengths - 2 * (strand > 0))
        return Molecules(labels.lengths > 0, hash_rows(stems), strand == ord("B"))
