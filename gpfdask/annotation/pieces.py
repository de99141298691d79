"""Cuts any caller's VCF into partitions on scratch, and checks it on the way.

A piece keeps each record's line as it is, beside the columns that annotation needs.
"""

import itertools
import uuid
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.alleles import has_ref
from gpfdask.annotation.sites import Sites, release_pages
from gpfdask.errors import InputError
from gpfdask.formats import info_text, vcf_parser
from gpfdask.formats.contig_matches import ContigMatches, contig_numbers
from gpfdask.formats.fasta import Reference
from gpfdask.formats.known_sites import MOST_WRONG_BASES
from gpfdask.formats.text import TextFile
from gpfdask.formats.variant_spans import record_ends
from gpfdask.formats.vcf_text import VcfChunk, VcfLines
from gpfdask.storage.files import write_whole
from gpfdask.variants import schema
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import INFO, column

GENOTYPES = Field("GT", "1", "String", ""), Field("PS", "1", "String", "")
UNSORTED = "the records are not sorted by position; sort them with `bcftools sort`"


class ContigRun(NamedTuple):
    """Records of one contig that follow each other."""

    name: str
    first: int  # positions
    last: int
    records: int
    wrong: int  # of them, those whose REF the reference does not have


class Cut(NamedTuple):
    pieces: list[Path]
    stretches: list[ContigRun]


@dataclass(frozen=True)
class Cutter:
    file: TextFile
    samples: tuple[str, ...]
    formats: tuple[Field, ...]  # those that are parsed
    lengths: Mapping[str, int]  # of the contigs, by the file's header
    reference: Reference
    partition_length: int
    refused: Collection[str]  # the INFO keys that are about to be added, though none is declared
    folder: Path

    def cut(self, chunk: VcfChunk) -> Cut:
        tables = [self._parsed(lines) for lines in chunk.slices(self.file) if len(lines.lines)]
        if not tables:
            return Cut([], [])
        table = pa.concat_tables(tables)
        contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
        offsets = np.where(contig < 0, -1, self.reference.genome.starts[contig] + pos)
        pieces = []
        for first, last in _runs(np.diff(offsets // self.partition_length) != 0):
            pieces.append(self.folder / uuid.uuid4().hex)
            write_whole(pieces[-1], schema.packed(table[first:last].combine_chunks()))
        return Cut(pieces, _stretches(table, chunk.path))

    def _parsed(self, lines: VcfLines) -> pa.Table:
        blank = VcfHeader(self.reference.synonyms.contigs, self.samples, (), self.formats)
        header = vcf_parser.with_contigs_of(lines, blank)
        table = vcf_parser.parse_records(lines, header)
        chrom, _, _, ref, alt, _, _, info = lines.columns(8)
        if self.refused:
            cause = "it has a field that the header does not declare, and that would be overwritten"
            lines.require(pc.invert(info_text.has_any(info, self.refused)), cause)
        contig = contig_numbers(chrom, self.lengths, self.reference)
        ends = record_ends(table["pos"].to_numpy().astype(np.int64), ref, alt, info)
        table = table.set_column(0, "contig", pa.array(contig))
        table = table.append_column(f"{INFO}END", pa.array(ends))
        is_wrong = ~has_ref(sites_of(table), self.reference.genome) & (contig >= 0)
        release_pages(self.reference.genome)
        added = {"chrom": chrom, "line": lines.lines, "number": lines.numbers, "wrong": is_wrong}
        return pa.table({name: table[name] for name in table.column_names} | added)


def read_piece(path: Path) -> pa.Table:
    return schema.unpacked(path.read_bytes())


def sites_of(piece: pa.Table) -> Sites:
    return Sites.of(piece, piece["contig"].to_numpy())


def check(
    stretches: Sequence[ContigRun], lengths: Mapping[str, int], reference: Reference, path: Path
) -> list[str]:
    """Refuse a file that is unsorted, or for another reference. Return notes on the rest."""
    records = Counter[str]()
    for before, stretch in zip([None, *stretches], stretches, strict=False):
        goes_on = before and before.name == stretch.name and before.last <= stretch.first
        if stretch.name in records and not goes_on:
            raise InputError(f"{path}, at {stretch.name}:{stretch.first + 1}: {UNSORTED}")
        records[stretch.name] += stretch.records
    matches = ContigMatches.of(records, lengths, reference)
    left_out = sum(records[name] for name in matches.lacking)
    known, wrong = records.total() - left_out, sum(one.wrong for one in stretches)
    other = f"{path} is for another reference than {reference.path}"
    if left_out and not known:
        raise InputError(f"{other}: {matches.describe_mismatch(reference)}")
    if wrong > max(MOST_WRONG_BASES * known, 1):
        raise InputError(f"{other}: REF differs from it in {wrong:,} of {known:,} records")
    notes = matches.notes
    if matches.lacking:
        notes.append(
            f"{left_out:,} records stay as they are, since the reference lacks their contigs:"
            f" {matches.describe_lacking()}"
        )
    if wrong:
        notes.append(f"{wrong:,} records have another REF than the reference, and match no allele")
    return notes


def _stretches(table: pa.Table, path: Path) -> list[ContigRun]:
    names, pos = column(table, "chrom"), table["pos"].to_numpy()
    is_new = np.asarray(pc.not_equal(names[1:], names[:-1]))
    if not (is_sorted := np.r_[True, is_new | (np.diff(pos) >= 0)]).all():
        VcfLines(path, table["line"], table["number"].to_numpy()).require(is_sorted, UNSORTED)
    wrong = table["wrong"].to_numpy()
    return [
        ContigRun(
            names[at].as_py(), int(pos[at]), int(pos[end - 1]), end - at, int(wrong[at:end].sum())
        )
        for at, end in _runs(is_new)
    ]


def _runs(is_new: np.ndarray) -> list[tuple[int, int]]:
    """The first and last rows of runs, from whether each row after the first starts one."""
    return list(itertools.pairwise([0, *(np.flatnonzero(is_new) + 1).tolist(), len(is_new) + 1]))
