"""The variants of a run or of a file in pieces, each of which a task can judge by itself."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gpfdask.bundles.variant_set import VariantSet
from gpfdask.engine.tasks import Task, shared, tasks
from gpfdask.errors import InputError
from gpfdask.families.calls import Calls, Chromosomes
from gpfdask.families.parentage import CELL
from gpfdask.formats import text, vcf_parser
from gpfdask.formats.vcf_text import VcfChunk, VcfSurvey
from gpfdask.reads.genome import Spans
from gpfdask.reads.ragged import Array
from gpfdask.steps.returned_variants import within
from gpfdask.variants.consequences import BCSQ, GENE, SEVERITY
from gpfdask.variants.header import Field, VcfHeader

# The fields that are read, each with its Number (None for any) and the Types that will do.
Needs = Mapping[str, tuple[str | None, Sequence[str]]]
TEXT, NUMERIC = ["String"], ["Float", "Integer"]
INFO: Needs = {field.key: (field.number, TEXT) for field in (BCSQ, GENE, SEVERITY)}
FORMATS: Needs = {
    "GT": ("1", TEXT),
    "GQ": ("1", NUMERIC),
    "PS": ("1", [*TEXT, "Integer"]),
    "AD": (None, NUMERIC),
    "PL": (None, NUMERIC),
}


class Piece(NamedTuple):
    table: pa.Table  # with a halo
    is_owned: Array
    chromosomes: Chromosomes

    def calls(self) -> Calls:
        return Calls(self.table, self.chromosomes)

    def alone(self) -> "Piece":
        """The same piece without its halo."""
        mask = self.is_owned
        return Piece(self.table.filter(mask), self.is_owned[mask], self.chromosomes)


class Pieces(NamedTuple):
    """The tasks are computed anew for each step that takes them."""

    header: VcfHeader
    parts: Sequence[Task]

    @staticmethod
    def of(variants: VariantSet) -> "Pieces":
        info, ranks = variants.info, range(len(variants.parts))
        around = [info.spans(rank, CELL) for rank in ranks]
        near = [variants.near(around[rank]) or [variants.parts[rank]] for rank in ranks]
        chromosomes = shared(Chromosomes.of(variants.header.contigs))
        parts = tasks("piece", _with_halo, near, around, map(info.spans, ranks), chromosomes)
        return Pieces(variants.header, parts)

    @staticmethod
    def of_file(path: Path, scratch: Path) -> "Pieces":
        file = text.scan(path, survey := VcfSurvey(path), scratch)
        header = redeclared(vcf_parser.parse_header(survey.header))
        if not header.samples or not any(field.key == "GT" for field in header.formats):
            raise InputError(f"{path} has no genotypes: it needs samples, and GT in its header")
        common = map(shared, (file, header, Chromosomes.of(header.contigs)))
        return Pieces(header, tasks("read_vcf", _parsed, survey.chunks, *common))


def redeclared(header: VcfHeader) -> VcfHeader:
    """The header with the usual declarations of the fields that are read, where it has odd ones."""

    def usual(field: Field, needs: Needs) -> Field:
        number, types = needs.get(field.key, (None, [field.type]))
        kind = field.type if field.type in types else types[0]
        return field._replace(number=number or field.number, type=kind)

    info = tuple(usual(field, INFO) for field in header.info)
    formats = tuple(usual(field, FORMATS) for field in header.formats)
    return dataclasses.replace(header, info=info, formats=formats)


def _with_halo(near: list[pa.Table], around: Spans, own: Spans, chromosomes: Chromosomes) -> Piece:
    table = pa.concat_tables([within(one, around) for one in near])
    contig, pos = table["contig"].to_numpy(), table["pos"].to_numpy()
    return Piece(table, own.contain(contig, pos), chromosomes)


def _parsed(
    chunk: VcfChunk, file: text.TextFile, header: VcfHeader, chromosomes: Chromosomes
) -> Piece:
    table = pa.concat_tables([vcf_parser.parse_records(x, header) for x in chunk.slices(file)])
    return Piece(table, np.ones(len(table), bool), chromosomes)
