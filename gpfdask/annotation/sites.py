"""The few columns of a table of variants that annotation looks at."""

import mmap
from collections.abc import Mapping
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import Genome, Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema
from gpfdask.variants.schema import column


class Sites(NamedTuple):
    contig: Array  # its number in the reference, or -1
    pos: Array  # from 0
    end: Array
    ref: pa.Array
    alt: pa.Array  # lists

    @staticmethod
    def of(table: pa.Table, contig: Array) -> "Sites":
        pos, alleles = table["pos"].to_numpy().astype(np.int64), ("ref", "alt")
        ref, alt = (column(table, name) for name in alleles)
        return Sites(contig.astype(np.int64), pos, schema.ends(table), ref, alt)

    @property
    def size(self) -> int:
        return len(self.pos)

    @property
    def alt_rows(self) -> Array:
        """The record of each ALT allele."""
        return np.arange(self.size).repeat(schema.lengths_of(self.alt))

    def is_inside(self, genome: Genome) -> Array:
        """Which have their whole REF within a contig of the reference."""
        last = self.pos + pc.binary_length(self.ref).to_numpy()
        return (self.contig >= 0) & (self.pos >= 0) & (last <= genome.lengths[self.contig])

    def overlap(self, spans: Spans) -> Array:
        return overlap(spans, self.contig, self.pos, self.end)


def overlap(spans: Spans, contig: Array, start: Array, end: Array) -> Array:
    """Which stretches overlap one of the spans, which are in order and apart."""
    begun = np.searchsorted(coordinate(spans.contig, spans.start), coordinate(contig, end), "left")
    over = np.searchsorted(coordinate(spans.contig, spans.end), coordinate(contig, start), "right")
    return begun > over


def contig_numbers(names: pa.Array, lengths: Mapping[str, int], reference: Reference) -> Array:
    """The reference's number for each of a file's names, or -1. `lengths` are its header's."""
    distinct, synonyms = names.dictionary_encode(), reference.synonyms
    found = (synonyms.find(name, lengths.get(name)) for name in distinct.dictionary.to_pylist())
    numbers = [synonyms.numbers[match.name] if match.name else -1 for match in found]
    return np.array(numbers, np.int64)[distinct.indices.to_numpy()]


def release_pages(genome: Genome) -> None:
    """Unmap what was read of the genome. It stays cached, but no longer counts as our memory."""
    cast(Any, genome.bases.base).obj.madvise(mmap.MADV_DONTNEED)
