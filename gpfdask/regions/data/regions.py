"""A block of regions, of any number of samples: what tasks pass to each other."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.intervals.numbering import count_by_chromosome, renumber
from gpfdask.intervals.places import (
    POSITION_BITS,
    POSITION_MASK,
    REVERSE,
    Array,
    Intervals,
    origins,
)
from gpfdask.intervals.sorting import is_sorted, sort_order, sorted_by_start
from gpfdask.regions.data.columns import nulls, numbers, run_offsets, texts
from gpfdask.regions.data.schema import Schema

STRANDS = texts(["-", "*", "+"])  # by strand + 1


@dataclass(frozen=True)
class Regions:
    chromosomes: pa.Array  # the names of the numbers in its places
    sample: Array  # int32
    start: Array  # the places of the left and the right end
    end: Array
    strand: Array
    values: dict[str, pa.Array] = field(default_factory=dict)

    @staticmethod
    def at(
        names: pa.Array, left: Array, right: Array, strand: Array, sample: Array | int
    ) -> "Regions":
        """Make regions from a chromosome's name and two checked positions for each."""
        encoded = names.dictionary_encode()
        origin = origins(encoded.indices.to_numpy())
        samples = np.full(len(left), sample, np.int32)
        return Regions(encoded.dictionary, samples, origin + left, origin + right, strand)

    @staticmethod
    def empty(chromosomes: pa.Array, schema: Schema) -> "Regions":
        places, values = (
            np.zeros(0, np.int64),
            {key: nulls(kind, 0) for key, kind in schema.items()},
        )
        sample, strand = np.zeros(0, np.int32), np.zeros(0, np.int8)
        return Regions(chromosomes, sample, places, places, strand, values)

    @staticmethod
    def concat(blocks: Sequence["Regions"]) -> "Regions":
        """Join one or more blocks that have the same fields."""
        if len(blocks) == 1:
            return blocks[0]
        names = blocks[0].chromosomes
        if not all(block.chromosomes.equals(names) for block in blocks):
            names = chromosome_order(block.chromosomes for block in blocks)
        columns = zip(*((block.sample, *block.intervals) for block in blocks), strict=True)
        sample, start, end, strand = map(np.concatenate, columns)
        edges = itertools.pairwise(itertools.accumulate(map(len, blocks), initial=0))
        for block, (first, last) in zip(blocks, edges, strict=True):
            _renumber(start[first:last], end[first:last], block.chromosomes, names)
        values = {
            name: pa.concat_arrays([block.values[name] for block in blocks])
            for name in blocks[0].values
        }
        return Regions(names, sample, start, end, strand, values)

    def __len__(self) -> int:
        return len(self.sample)

    def __sizeof__(self) -> int:
        """Its size in bytes, by which Dask decides what to spill."""
        columns = self.chromosomes, self.sample, *self.intervals, *self.values.values()
        return sum(column.nbytes for column in columns)

    def __getitem__(self, rows: Array | slice) -> "Regions":
        """Select rows by a slice, a mask or their numbers."""
        if not isinstance(rows, slice) and rows.dtype == bool:
            rows = _chosen(rows)
        if isinstance(rows, slice):
            values = {name: column[rows] for name, column in self.values.items()}
        else:
            values = {name: column.take(rows) for name, column in self.values.items()}
        columns = self.sample[rows], self.start[rows], self.end[rows], self.strand[rows]
        return Regions(self.chromosomes, *columns, values)

    @property
    def intervals(self) -> Intervals:
        return Intervals(self.start, self.end, self.strand)

    def intervals_for(self, ignores_strand: bool) -> Intervals:
        """Its intervals for a search. Without their strands, they match those on either."""
        return Intervals(self.start, self.end, self.strand * np.int8(not ignores_strand))

    @property
    def left(self) -> Array:
        return self.start & POSITION_MASK

    @property
    def right(self) -> Array:
        return self.end & POSITION_MASK

    def column(self, name: str) -> pa.Array:
        """A value or a coordinate. A region starts on its right if it is on the reverse strand."""
        match name:
            case "chr":
                return self.chromosomes.take(self.start >> POSITION_BITS)
            case "strand":
                return STRANDS.take(self.strand + 1)
            case "left" | "right":
                return numbers(getattr(self, name))
            case "start" | "stop":
                is_right = (self.strand == REVERSE) == (name == "start")
                return numbers(np.where(is_right, self.end, self.start) & POSITION_MASK)
        return self.values[name]

    def holding(self, values: dict[str, pa.Array]) -> "Regions":
        return replace(self, values=values)

    def only(self, fields: Iterable[str]) -> "Regions":
        return self.holding({name: self.values[name] for name in fields})

    def relabelled(self, labels: Array) -> "Regions":
        """The same regions in other samples. `labels` has the new number for each old one."""
        return replace(self, sample=labels[self.sample])

    def numbered_by(self, chromosomes: pa.Array) -> "Regions":
        """The same regions, with places that go by a list which has all their chromosomes."""
        if self.chromosomes.equals(chromosomes):
            return self
        start, end = self.start.copy(), self.end.copy()
        _renumber(start, end, self.chromosomes, chromosomes)
        return replace(self, chromosomes=chromosomes, start=start, end=end)

    def renamed(self, names: Mapping[str, str]) -> "Regions":
        """The same regions with other names for some chromosomes, which may thereby become one."""
        if not names:
            return self
        new = texts([names.get(old, old) for old in self.chromosomes.to_pylist()])
        return replace(self, chromosomes=new).numbered_by(new.unique())

    def counts_by_chromosome(self) -> dict[tuple[int, str], int]:
        """The number of regions for each sample and chromosome that has any."""
        names = self.chromosomes.to_pylist()
        if _is_uniform(self.sample):
            counts = count_by_chromosome(self.start, len(names)).tolist()
            sample = int(self.sample[0])
            return {(sample, name): n for name, n in zip(names, counts, strict=True) if n}
        keys = self.sample * np.int64(len(names)) + (self.start >> POSITION_BITS)
        distinct, counts = (one.to_pylist() for one in pc.value_counts(keys).flatten())
        pairs = ((key // len(names), names[key % len(names)]) for key in distinct)
        return dict(zip(pairs, counts, strict=True))

    def sorted(self) -> "Regions":
        """Sort by sample and start. Ties keep their order."""
        if self.values or not (_is_uniform(self.sample) and _is_uniform(self.strand)):
            return self._sorted_by(self.sample, self.start)
        if is_sorted(self.start):
            return self
        start, end = sorted_by_start(self.start, self.end)
        return replace(self, start=start, end=end)

    def by_sample(self) -> "Regions":
        return self._sorted_by(self.sample)

    def sample_offsets(self) -> Array:
        """Where each run of one sample's rows begins, and where the last one ends."""
        return run_offsets(self.sample)

    def sample_runs(self) -> Iterator[tuple[int, slice]]:
        for first, end in itertools.pairwise(self.sample_offsets().tolist()):
            yield int(self.sample[first]), slice(first, end)

    def _sorted_by(self, *keys: Array) -> "Regions":
        return self if is_sorted(*keys) else self[sort_order(*keys)]


def label_table(labels: dict[int, int], size: int = 0) -> Array:
    """An array from old sample numbers to new ones, with -1 for those without a label."""
    table = np.full(max(size, max(labels, default=-1) + 1), -1, np.int32)
    table[list(labels)] = list(labels.values())
    return table


def chromosome_order(lists: Iterable[pa.Array]) -> pa.Array:
    """Sort the names in all the lists, with chr2 before chr10."""
    names = pc.unique(pa.concat_arrays([texts([]), *lists])).to_pylist()
    return texts(sorted(names, key=lambda name: (re.sub(r"\d+", _padded, name), name)))


def _renumber(start: Array, end: Array, old: pa.Array, new: pa.Array) -> None:
    """Change places that go by one list of chromosomes into those that go by another."""
    if not old.equals(new):
        renumber(start, end, pc.index_in(old, new).to_numpy().astype(np.int64))


def _is_uniform(column: Array) -> bool:
    """Whether it has exactly one distinct value."""
    return len(column) > 0 and bool(column.min() == column.max())


def _chosen(mask: Array) -> Array | slice:
    """The rows of a mask, as a slice if they are the first ones, since that copies nothing."""
    count = int(np.count_nonzero(mask))
    return slice(count) if mask[:count].all() else np.flatnonzero(mask)


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)
