"""Which partition each position of the genome belongs to."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from propcache.api import cached_property

from gpfdask.errors import InputError
from gpfdask.formats.header import Contigs
from gpfdask.messages import some_of
from gpfdask.partitions.downsampling import Downsampling
from gpfdask.reads.genome import GRID, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import MAX_READ_LENGTH, Reads


class Split(NamedTuple):
    first_id: int
    starts: tuple[int, ...]  # the coordinates of its parts


@dataclass(frozen=True, eq=False)
class PartitionInfo:
    """Each contig is cut into equal lengths: id = the contig's first id + position // length.

    Short contigs share a partition. A partition in the split table is cut again, into
    parts with new ids. Unplaced reads come last, in partitions that are cut by their `order`.
    A partition's *rank* is its place along the genome.
    """

    contigs: Contigs
    length: int
    splits: Mapping[int, Split] = field(default_factory=dict)
    joined: frozenset[int] = frozenset()  # base partitions that are part of the one before
    unplaced_starts: tuple[int, ...] = ()  # the lowest `order` of each partition of unplaced reads
    longest_span: int = MAX_READ_LENGTH  # of any alignment; the halos grow with it
    downsamplings: Mapping[str, Downsampling] = field(default_factory=dict)  # by the reads' origin
    with_molecules: frozenset[str] = frozenset()  # the origins of reads that have MI, from UMIs

    @staticmethod
    def of(contigs: Contigs, length: int) -> "PartitionInfo":
        """`length` is rounded to the grid on which the stages restart."""
        if length < 1:
            raise InputError(f"a partition cannot be {length} bases long")
        return PartitionInfo(contigs, min(max(round(length / GRID), 1), 2**31 // GRID) * GRID)

    def split(self, parts: Mapping[int, int], first_id: int | None = None) -> "PartitionInfo":
        """Split some base partitions, each into at most so many parts of equal length."""
        cuts = {base_id: self._part_starts(base_id, count) for base_id, count in parts.items()}
        return self.split_at(cuts, first_id)

    def split_at(
        self, cuts: Mapping[int, Sequence[int]], first_id: int | None = None
    ) -> "PartitionInfo":
        """Split some base partitions at coordinates within them."""
        splits = dict(self.splits)
        next_id = int(self.ids.max(initial=-1)) + 1 if first_id is None else first_id
        for base_id, own in sorted(cuts.items()):
            if len(starts := sorted({int(self.base_starts[base_id]), *own})) > 1:
                splits[base_id] = Split(next_id, tuple(starts))
                next_id += len(starts)
        return dataclasses.replace(self, splits=splits)

    def __len__(self) -> int:
        return len(self.ids)

    def partition_id(self, contig: int | str, position: int) -> int:
        number = self.contigs.names.index(contig) if isinstance(contig, str) else contig
        return int(self.ids[self.rank_at(np.array([number]), np.array([position]))[0]])

    def rank_at(self, contig: Array, pos: Array) -> Array:
        """Positions outside a contig count as its nearest end."""
        place = coordinate(contig, np.clip(pos, 0, np.maximum(self.contigs.lengths[contig] - 1, 0)))
        return np.searchsorted(self.starts, place, "right") - 1

    def owners(self, reads: Reads) -> Array:
        """The rank of the one partition that counts and writes each read."""
        among_unplaced = np.searchsorted(self.unplaced_starts[1:], reads.order, "right")
        ranks = len(self.starts) + among_unplaced
        placed = reads.contig >= 0
        ranks[placed] = self.rank_at(reads.contig[placed], reads.pos[placed])
        return ranks

    def is_owned(self, rank: int, reads: Reads) -> Array:
        """The mask `owners(reads) == rank`. Reads inside one contig's span need no search."""
        contig, start, end = self.spans(rank)
        if len(contig) != 1:
            return self.owners(reads) == rank
        is_owned = (reads.contig == contig[0]) & (reads.pos >= start[0]) & (reads.pos < end[0])
        others = np.flatnonzero(~is_owned & (reads.contig >= 0))
        is_owned[others] = self.rank_at(reads.contig[others], reads.pos[others]) == rank
        return is_owned

    def owned_by(self, rank: int, reads: Reads) -> Reads:
        """Of sorted reads, among which they are adjacent."""
        rows = np.flatnonzero(self.is_owned(rank, reads))
        return reads.slice(rows[0], rows[-1] + 1) if len(rows) else Reads.empty()

    def sampled(self, reads: Reads, origin: str) -> Array:
        """A mask of the reads that stand for the others where the depth is extreme."""
        return self.downsamplings.get(origin, Downsampling()).sampled(reads, self.contigs)

    def spans(self, rank: int, margin: int = 0) -> Spans:
        """The stretch of each contig that a partition owns, widened by a margin."""
        if rank >= len(self.starts):
            return Spans(*np.empty((3, 0), np.int64))
        is_last = rank + 1 == len(self.starts)
        end = len(self.contigs.names) << 32 if is_last else self.starts[rank + 1]
        return self._between(self.starts[rank], end, margin)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each partition, by rank. One that spans contigs is named after its first."""
        rows = []
        for rank, number in enumerate(self.ids.tolist()):
            contig, start, end = (column.tolist() for column in self.spans(rank))
            if not contig:
                rows.append((number, rank, -1, "", 0, 0, 0, "unplaced"))
                continue
            name, *others = (self.contigs.names[number] for number in contig)
            label = some_of([f"{name}:{start[0] + 1:,}-{end[0]:,}", *others])
            base_id = int(np.searchsorted(self.base_starts, self.starts[rank], "right")) - 1
            rows.append(
                (number, rank, base_id, name, start[0], end[0], sum(end) - sum(start), label)
            )
        names = ["id", "rank", "base", "contig", "start", "end", "length", "label"]
        return pd.DataFrame(rows, columns=names)

    @cached_property
    def first_ids(self) -> Array:
        """By contig. A short one joins the short ones before it, if their partition has room."""
        first_ids, next_id, room = [], 0, -1
        for length in self.contigs.lengths.tolist():
            if length <= room:
                first_ids.append(next_id - 1)
                room -= length
            else:
                first_ids.append(next_id)
                next_id += max(-(-length // self.length), 1)
                room = self.length - length
        return np.array(first_ids, np.int64)

    @cached_property
    def ids(self) -> Array:
        """By rank."""
        ids: list[int] = []
        for base_id, starts in enumerate(self._starts_by_base):
            first = self.splits[base_id].first_id if base_id in self.splits else base_id
            ids += range(first, first + len(starts))
        first = max([len(self.base_starts) - 2, *ids]) + 1
        return np.array([*ids, *range(first, first + len(self.unplaced_starts))], np.int64)

    @cached_property
    def base_starts(self) -> Array:
        """The coordinate at which each base partition starts, and the one past the genome."""
        first_ids, contigs = np.unique(self.first_ids, return_index=True)
        counts = np.maximum(-(-self.contigs.lengths[contigs] // self.length), 1)
        steps = np.arange(counts.sum()) - np.repeat(first_ids, counts)
        starts = coordinate(np.repeat(contigs, counts), steps * self.length)
        return np.append(starts, len(self.contigs.names) << 32)

    @cached_property
    def _starts_by_base(self) -> list[list[int]]:
        starts = [[start] for start in self.base_starts[:-1].tolist()]
        for base_id, split in self.splits.items():
            starts[base_id] = list(split.starts)
        for base_id in self.joined:
            starts[base_id] = []
        return starts

    @cached_property
    def starts(self) -> Array:
        """The coordinate at which each partition starts, but for those of unplaced reads."""
        return np.array([start for starts in self._starts_by_base for start in starts], np.int64)

    def _part_starts(self, base_id: int, parts: int) -> list[int]:
        spans = self._between(*self.base_starts[base_id : base_id + 2])
        ends = np.cumsum(spans.end - spans.start)
        cuts = ends[-1] * np.arange(parts) // parts
        piece = np.searchsorted(ends[:-1], cuts, "right")
        pos = spans.end[piece] - (ends[piece] - cuts)
        return np.unique(coordinate(spans.contig[piece], pos // GRID * GRID)).tolist()

    def _between(self, first: int, last: int, margin: int = 0) -> Spans:
        contig = np.arange(first >> 32, ((last - 1) >> 32) + 1)
        start = np.maximum(first - (contig << 32) - margin, 0)
        end = np.minimum(last - (contig << 32) + margin, self.contigs.lengths[contig])
        return Spans(contig, start, end)
