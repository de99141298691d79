"""The memory that the task of a group of contigs takes, and its refusal to outgrow a worker."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from gpfdask.clusters.memory import gigabytes
from gpfdask.errors import InputError
from gpfdask.structural.events import Event
from gpfdask.structural.libraries import SPANS_AT_ONCE

# Bytes at the task's peak, as benchmarks/structural_memory.py measures them.
SUPPORT_COPIES, SUPPORT_BYTES = 4, 1000  # of the table of supports, and besides that for each row
SEGMENT_BYTES = 1000
DEPTH_BYTES = 80  # for each sample and each span that is looked up
EVENT_BYTES, GENOTYPE_BYTES = 3000, 200  # with its records; the latter for each sample


class Room(NamedTuple):
    """What a task has to hold, against what it may."""

    supports: pa.Table
    segments: int
    samples: int
    contig: str  # the group's first
    limit: float

    @property
    def most_share(self) -> float:
        """The share of the limit that it takes if every junction and segment gives an event."""
        return self.needed(len(self.supports) // 2 + self.segments) / self.limit

    def needed(self, events: int) -> int:
        evidence = SUPPORT_COPIES * self.supports.nbytes + SUPPORT_BYTES * len(self.supports)
        evidence += DEPTH_BYTES * self.samples * min(len(self.supports), SPANS_AT_ONCE)
        return evidence + SEGMENT_BYTES * self.segments + events * self._event_bytes

    def check(self, events: int = 0) -> None:
        if (lack := int(self.needed(events) - self.limit)) > 0:
            raise InputError(
                f"the structural variants of {self.contig} need at least {gigabytes(lack)} more"
                " memory than a worker has. Raise --memory, call fewer samples together,"
                " or give --skip structural"
            )

    def listed(self, events: Iterable[Event]) -> list[Event]:
        """All the events, if they fit. The ones that do not are only counted, for the message."""
        rest, fitting = iter(events), int(self.limit - self.needed(0)) // self._event_bytes
        held = list(itertools.islice(rest, fitting))
        self.check(len(held) + sum(1 for _ in rest))
        return held

    @property
    def _event_bytes(self) -> int:
        return EVENT_BYTES + GENOTYPE_BYTES * self.samples
