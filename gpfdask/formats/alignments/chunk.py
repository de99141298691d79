"""The piece of a file that one task reads."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple


class Chunk(NamedTuple):
    """Whole records, between virtual offsets in a BGZF file and between bytes in any other."""

    number: int
    start: int
    end: int


def chunks_between(cuts: Iterable[int]) -> Iterator[Chunk]:
    """At least one chunk, even if it is empty."""
    return (Chunk(number, start, end) for number, (start, end) in enumerate(pairwise(cuts)))
