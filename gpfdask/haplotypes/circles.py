"""Circular contigs, whose reads run on from the last base to the first."""

from collections.abc import Collection, Sequence

import numpy as np

from gpfdask.reads.mitochondria import MITOCHONDRION
from gpfdask.reads.ragged import Array


def circular_contigs(names: Sequence[str], given: Collection[str]) -> frozenset[int]:
    """The numbers of those that are given, and of mitochondria."""
    return mitochondria(names) | {number for number, name in enumerate(names) if name in given}


def mitochondria(names: Sequence[str]) -> frozenset[int]:
    """The numbers of the contigs that are named as mitochondria."""
    return frozenset(n for n, name in enumerate(names) if MITOCHONDRION.fullmatch(name))


def around_circle(bases: Array, start: int, end: int, origin: int, limit: int) -> Array:
    """The bases between two places that may lie beyond the ends of their contig."""
    letters = bases[origin + np.arange(start - origin, end - origin) % (limit - origin)]
    letters.flags.writeable = bases.flags.writeable  # kernels are compiled for one kind of array
    return letters
