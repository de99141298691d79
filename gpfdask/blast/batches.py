"""Cuts the queries into the files that single runs of BLAST+ read."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote_from_bytes

import numpy as np

from gpfdask.blast.fasta import Record
from gpfdask.blast.flags import Program

BATCHES_PER_GROUP = 4  # so that a group which is done early can take work from the others
MOST_ROUNDS = 8  # in a batch, whose hits are in memory together
UNKNOWN = {"nucl": b"N", "prot": b"X"}
PLAIN = bytes(range(128)).translate(None, b"%\r\n")


class Batch(NamedTuple):
    queries: range  # their places in the input
    letters: int
    fasta: bytes

    @staticmethod
    def of(records: Sequence[Record], queries: range, program: Program) -> "Batch":
        """Titles are escaped as in a URL, since an archive of BLAST+ holds only ASCII."""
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
        self.before = np.cumsum([0, *(len(record.letters) for record in records)])  # each query
        self.edges = [0]
        while self.edges[-1] < len(records):
            full = self.before[self.edges[-1]] + program.round_letters
            self.edges.append(min(int(self.before.searchsorted(full)), len(records)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def batches(self, groups: int) -> list[range]:
        """Whole rounds, unless there are too few of them for the groups."""
        if groups > len(self):
            shares = np.arange(1, groups) * self.before[-1] / groups
            edges = [0, *self.before.searchsorted(shares).tolist()]
        else:
            wanted = groups * BATCHES_PER_GROUP if groups > 1 else 1
            edges = self.edges[:: min(math.ceil(len(self) / wanted), MOST_ROUNDS)]
        return [range(*pair) for pair in itertools.pairwise(sorted({*edges, self.edges[-1]}))]

    def letters(self, queries: range) -> int:
        return int(self.before[queries.stop] - self.before[queries.start])
