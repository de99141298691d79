"""Cuts the queries into the files that single runs of BLAST+ read."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote_from_bytes

import numpy as np

from gpfdask.blast.fasta import Record
from gpfdask.blast.flags import Program
from gpfdask.reads.ragged import Array

BATCHES_PER_GROUP = 4  # so that a group which is done early can take work from the others
MOST_ROUNDS = 16  # in a batch, whose hits are in memory together
UNKNOWN = {"nucl": b"N", "prot": b"X"}
PLAIN = bytes(range(128)).translate(None, b"%\r\n")


class Batch(NamedTuple):
    queries: range  # their places in the input
    letters: int
    fasta: bytes

    @staticmethod
    def of(records: Sequence[Record], queries: range, program: Program) -> "Batch":
        """Write some queries as FASTA. Titles are URL-escaped: BLAST+'s archives are ASCII."""
        lines = []
        for place in queries:
            title, letters = records[place]
            if queries.start and not title:  # BLAST+ would number it within the batch
                title = f"Query_{place + 1}".encode()
            letters = letters or UNKNOWN[program.query]  # it fails on a round without letters
            lines += [b">", quote_from_bytes(title, PLAIN).encode(), b"\n", letters, b"\n"]
        return Batch(queries, sum(len(records[at].letters) for at in queries), b"".join(lines))


class Rounds:
    """The places where BLAST+ itself would cut the queries."""

    def __init__(self, records: Sequence[Record], program: Program) -> None:
        self._before = np.cumsum([0, *(len(record.letters) for record in records)])  # each query
        edges = [0]
        while edges[-1] < len(records):
            full = self._before[edges[-1]] + program.round_letters
            edges.append(min(int(self._before.searchsorted(full)), len(records)))
        self._edges = np.array(edges)

    def __len__(self) -> int:
        return len(self._edges) - 1

    @property
    def first(self) -> range:
        return range(self._edges[1])

    def batches(self, groups: int) -> list[range]:
        return list(itertools.starmap(range, itertools.pairwise(self._cuts(groups).tolist())))

    def letters(self, groups: int) -> Array:
        """The number of letters in each batch, for so many groups."""
        return np.diff(self._before[self._cuts(groups)])

    def _cuts(self, groups: int) -> Array:
        """Where batches start: between whole rounds, unless those are too few for the groups."""
        if groups > len(self):
            starts = self._before.searchsorted(np.arange(groups) * self._before[-1] / groups)
        else:
            wanted = groups * BATCHES_PER_GROUP if groups > 1 else 1
            starts = self._edges[:: min(math.ceil(len(self) / wanted), MOST_ROUNDS)]
        return np.union1d(starts, self._edges[-1:])
