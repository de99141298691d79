"""A run's variants, read only as far as a view needs them."""

import dataclasses
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from distributed import Future
from propcache.api import cached_property

from gpfdask.bundles.variant_set import VariantSet
from gpfdask.errors import InputError
from gpfdask.families.fields import INHERITANCE
from gpfdask.formats import vcf_parser
from gpfdask.formats.contig_synonyms import Synonyms
from gpfdask.formats.indexed_vcf import IndexedVcf, open_tabix
from gpfdask.messages import some_of
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.ragged import Array
from gpfdask.variants import frames, schema
from gpfdask.variants.consequences import BCSQ, SUMMARY
from gpfdask.variants.header import VcfHeader
from gpfdask.workflows.search_table import (
    joined_rows,
    read_search_table,
    search_rows,
    searched_fields,
)

FAR = 2**31 - 1
BATCH = 500  # records
NEAR_RECORDS = 200  # to read past so many costs less than to ask the index again
GENOTYPES_AT_ONCE = 100_000
POSITION = "[0-9][0-9,]{0,20}"
# As samtools, a paper (with an en dash), GenBank (with two dots) or a row of a VCF gives it.
STRETCH = re.compile(
    rf"(?P<contig>\S+?)(?:\s*:\s*|\s+)(?P<first>{POSITION})"
    rf"(?P<to>\s*(?:[-\N{{EN DASH}}]|\.\.)\s*(?P<last>{POSITION})?)?"
)


class Region(NamedTuple):
    contig: str
    start: int = 0
    end: int = FAR

    @staticmethod
    def parse(text: str, contigs: Contigs) -> "Region":
        """From "chr1", "chr1:964" or "chr1:1,000-2,000", in which positions count from 1."""
        synonyms = Synonyms(contigs)
        if whole := synonyms.find(text).name:  # which may have a colon
            return Region(whole)
        found = STRETCH.fullmatch(text)
        name, doubt = synonyms.find(found["contig"] if found else text)
        if not (found and name):
            one = contigs.names[0]
            advice = f"Write {one}, {one}:964 or {one}:1,000-2,000"
            raise InputError(
                doubt
                or f"'{text}' is no region of this genome. {advice}."
                f" The contigs are {some_of(contigs.names, 5)}"
            )
        length, first = synonyms.length_of(name), _number(found["first"])
        last = _number(found["last"]) if found["last"] else FAR if found["to"] else first
        if first > length or last < 1:
            raise InputError(f"'{text}' lies outside {name}, which goes from 1 to {length:,}")
        if last < first:
            raise InputError(f"'{text}' ends before it starts")
        return Region(name, max(first - 1, 0), min(last, length))


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))


class Call(NamedTuple):
    contig: str
    position: int  # from 1
    id: str
    ref: str
    alt: str
    quality: float
    filter: str
    genotypes: list[str]
    annotations: Mapping[str, object] = {}  # by their INFO keys

    @staticmethod
    def in_table(table: pa.Table, header: VcfHeader) -> Iterator["Call"]:
        fixed = frames.to_frame(table, header, frames.FIXED).fillna({"qual": 0}).fillna(".")
        called = schema.of_samples(table, "GT", np.arange(len(header.samples))).cast(pa.string())
        genotypes = called.fill_null(".").to_pylist()
        info = {field.key: table[schema.INFO + field.key].to_pylist() for field in header.info}
        for row, values in enumerate(fixed.itertuples(index=False)):
            annotations = {key: own[row] for key, own in info.items()}
            yield Call._make([*values, genotypes[row :: len(table)], annotations])

    def abridged(self) -> "Call":
        """With its long alleles cut short, to be shown."""
        alts = map(abridged, self.alt.split(","))
        return self._replace(ref=abridged(self.ref), alt=",".join(alts))

    def overlaps(self, region: Region) -> bool:
        first, last = self.position, self.position + len(self.ref) - 1
        return self.contig == region.contig and region.start < last and first <= region.end


def abridged(allele: str) -> str:
    return allele if len(allele) <= 20 else f"{allele[:8]}… ({len(allele):,} bases)"


class Calls:
    """The variants of a file, or of a cluster's memory. A record's number is its place in them."""

    def __init__(self, header: VcfHeader, search_path: Path | None) -> None:
        self.header, self.samples, self.contigs = header, header.samples, header.contigs
        self._search_path = search_path

    def within(self, region: Region | None = None) -> Iterator[Call]:
        """Those that overlap a region, or all if it is None."""
        for table in self._near(region, shown := shown_fields(self.header)):
            for first in range(0, len(table), BATCH):
                calls = Call.in_table(table.slice(first, BATCH), shown)
                yield from (call for call in calls if region is None or call.overlaps(region))

    def numbered(self, rows: Array) -> list[Call]:
        """Some records, by their numbers in any order."""
        order, shown = np.argsort(rows), shown_fields(self.header)
        calls = list(Call.in_table(self._taken(rows[order], shown), shown))
        return [calls[at] for at in np.argsort(order)]

    def frames(self, rows: Array) -> Iterator[pd.DataFrame]:
        """All columns of the records with these sorted numbers, in at least one frame."""
        step = max(GENOTYPES_AT_ONCE // max(len(self.samples), 5), 1)
        for first in range(0, max(len(rows), 1), step):
            yield frames.to_frame(self._taken(rows[first : first + step], self.header), self.header)

    @cached_property
    def search_table(self) -> pa.Table:
        """The one that the run wrote; or else one of all the records, which takes a while."""
        if self._search_path and (table := read_search_table(self._search_path)) is not None:
            return table
        header = searched_fields(self.header)
        return joined_rows(search_rows(table, header) for table in self._near(None, header))

    def _near(self, region: Region | None, header: VcfHeader) -> Iterator[pa.Table]:
        """Tables with at least the header's fields, which may go beyond the region."""
        raise NotImplementedError

    def _taken(self, rows: Array, header: VcfHeader) -> pa.Table:
        raise NotImplementedError


class CallsInFile(Calls):
    """Of a VCF with an index."""

    def __init__(self, path: Path, search_path: Path | None = None) -> None:
        with open_tabix(path) as file:
            header, self._listed = vcf_parser.parse_header(list(file.header)), file.contigs
        lengths = dict(zip(*header.contigs, strict=True))
        lengths |= {name: FAR for name in self._listed if name not in lengths}
        contigs = Contigs(tuple(lengths), np.array(list(lengths.values()), np.int64))
        super().__init__(dataclasses.replace(header, contigs=contigs), search_path)
        self.path = path

    def _near(self, region: Region | None, header: VcfHeader) -> Iterator[pa.Table]:
        return IndexedVcf(self.path, header).tables(
            [region] if region else map(Region, self._listed)
        )

    def _taken(self, rows: Array, header: VcfHeader) -> pa.Table:
        if not len(rows):
            return schema.empty_table(header)
        contig, pos = (self.search_table[name].to_numpy() for name in ("contig", "pos"))
        is_apart = (np.diff(contig[rows]) != 0) | (np.diff(rows) > NEAR_RECORDS)
        runs, file = np.split(rows, np.flatnonzero(is_apart) + 1), IndexedVcf(self.path, header)
        regions = [
            Region(self.contigs.names[contig[run[0]]], max(pos[run[0]], 0), pos[run[-1]] + 2)
            for run in runs
        ]
        found = []
        for lines, run in zip(file.lines(regions), runs, strict=True):
            first = run[0]  # of the records at its position
            while first and (contig[first - 1], pos[first - 1]) == (contig[first], pos[first]):
                first -= 1
            starting = [line for line in lines if int(line.split("\t", 2)[1]) > pos[first]]
            found += [starting[row - first] for row in run]
        return file.parsed(found)


class CallsInMemory(Calls):
    def __init__(self, variants: VariantSet, search_path: Path | None = None) -> None:
        super().__init__(variants.header, search_path)
        self.variants = variants

    def _near(self, region: Region | None, header: VcfHeader) -> Iterator[pa.Table]:
        names, info = self.contigs.names, self.variants.info
        for rank in range(len(self.variants.parts)):
            if region is None or region.contig in (names[n] for n in info.spans(rank)[0]):
                yield self._part(rank)

    def _taken(self, rows: Array, header: VcfHeader) -> pa.Table:
        ranks, tables = self._ranks, [schema.empty_table(self.header)]
        for rank in np.unique(ranks[rows]).tolist():
            own = rows[ranks[rows] == rank]
            tables.append(self._part(rank).take(own - np.searchsorted(ranks, np.int32(rank))))
        return pa.concat_tables(tables)

    @cached_property
    def _ranks(self) -> Array:
        contig, pos = (self.search_table[name].to_numpy() for name in ("contig", "pos"))
        return self.variants.info.rank_at(contig, pos).astype(np.int32)

    def _part(self, rank: int) -> pa.Table:
        part = self.variants.parts[rank]
        return part.result() if isinstance(part, Future) else part.compute()


def shown_fields(header: VcfHeader) -> VcfHeader:
    """The header with only the fields that a table of calls shows."""
    copied = (field for field in header.info if field.source and field.key != BCSQ.key)
    return header.only([INHERITANCE.key, *(field.key for field in (*SUMMARY, *copied))], ["GT"])
