"""Files that fields are copied from. Each yields the lines that overlap some spans.

One with an index is read in place. Any other is read through once, and kept on scratch in blocks.
"""

import itertools
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from gpfdask.clusters.workers import worker_folder
from gpfdask.engine.cancellation import end_if_given_up
from gpfdask.formats.indexed_records import BLOCK, IndexedFile
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.overlap import overlap
from gpfdask.reads.ragged import Array, Ragged
from gpfdask.storage.files import write_whole
from gpfdask.variants import schema

# The contig is the reference's number for it, and the positions count from 0.
LINES = pa.schema(
    {"contig": pa.int64(), "start": pa.int64(), "end": pa.int64(), "line": pa.string()}
)
BLOCK_LINES = 1 << 13


class Catalogue(Protocol):
    @property
    def contigs(self) -> Collection[int]:
        """The reference's numbers for those that it has records on."""

    def overlapping(self, spans: Spans) -> Iterator[pa.Table]:
        """Tables of `LINES`, for spans that are in order and apart."""


@dataclass(frozen=True)
class IndexedCatalogue:
    file: IndexedFile
    head: bytes
    numbers: dict[int, int]  # the index's number for each contig of the reference that it has

    @property
    def contigs(self) -> Collection[int]:
        return self.numbers

    def overlapping(self, spans: Spans) -> Iterator[pa.Table]:
        places, contents, held = list[Array](), list[Ragged](), 0
        for place, content in self._records(spans):
            places.append(place)
            contents.append(content)
            if (held := held + len(content.values)) >= BLOCK:
                yield self._table(places, contents)
                places, contents, held = [], [], 0
        if held:
            yield self._table(places, contents)

    def _records(self, spans: Spans) -> Iterator[tuple[Array, Ragged]]:
        contigs, firsts = np.unique(spans.contig, return_index=True)
        with self.file.open() as file:
            for contig, *edges in zip(
                contigs, *(np.split(one, firsts[1:]) for one in spans[1:]), strict=False
            ):
                if contig not in self.numbers:
                    continue
                for start, end, content in self.file.records(file, self.numbers[contig], *edges):
                    end_if_given_up()
                    own = np.full(len(start), contig)
                    rows = np.flatnonzero(overlap(spans, own, start, end))
                    yield np.array([own[rows], start[rows], end[rows]]), content.take(rows)

    def _table(self, places: Sequence[Array], contents: Sequence[Ragged]) -> pa.Table:
        lines = self.file.as_lines(Ragged.concat(contents), self.head, worker_folder())
        return pa.table([*np.hstack(places), lines], LINES)


class Block(NamedTuple):
    path: Path
    offset: int
    size: int
    first: int  # the coordinates between which its lines lie
    last: int


@dataclass(frozen=True)
class StoredCatalogue:
    blocks: Sequence[Block]
    contigs: Collection[int]

    def overlapping(self, spans: Spans) -> Iterator[pa.Table]:
        starts, ends = (coordinate(spans.contig, edge) for edge in spans[1:])
        first, last = np.array([block[-2:] for block in self.blocks], np.int64).reshape(-1, 2).T
        is_near = np.searchsorted(starts, last) > np.searchsorted(ends, first, "right")
        for block in itertools.compress(self.blocks, is_near):
            with block.path.open("rb") as file:
                file.seek(block.offset)
                table = schema.unpacked(file.read(block.size))
            yield table.filter(overlap(spans, *(table[at].to_numpy() for at in range(3))))


def store(tables: Iterable[pa.Table], folder: Path) -> list[Block]:
    """Sort tables of `LINES`, which fit in memory together, and write them as blocks."""
    table = pa.concat_tables([LINES.empty_table(), *tables])
    contig, start, end = (table[at].to_numpy() for at in range(3))
    starts, ends = coordinate(contig, start), coordinate(contig, end)
    order = np.argsort(starts, kind="stable")
    order = order[contig[order] >= 0]
    path, blocks, contents, offset = folder / uuid.uuid4().hex, [], [], 0
    table = table.combine_chunks()
    for rows in (order[at : at + BLOCK_LINES] for at in range(0, len(order), BLOCK_LINES)):
        contents.append(content := schema.packed(table.take(rows)))
        blocks.append(
            Block(path, offset, len(content), int(starts[rows[0]]), int(ends[rows].max()))
        )
        offset += len(content)
    write_whole(path, *contents)
    return blocks
