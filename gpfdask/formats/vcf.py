"""Writes tables of variants as VCF, in parts that are then joined and indexed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import binning, parts
from gpfdask.reads.ragged import Ragged
from gpfdask.storage.files import concatenate, write_whole
from gpfdask.variants import schema
from gpfdask.variants.header import QUAL, Field, VcfHeader
from gpfdask.variants.schema import FORMAT, INFO, column
from gpfdask.variants.values import to_text

SLICE_GENOTYPES = 1 << 15  # spelling takes several times their text, so it goes in slices


def is_compressed(path: Path) -> bool:
    if not path.name.lower().endswith((".vcf", ".vcf.gz")):
        raise InputError(f"{path}: the name must end in .vcf.gz or .vcf")
    return path.suffix.lower() == ".gz"


def write_part(table: pa.Table, header: VcfHeader, path: Path, compressed: bool) -> None:
    lines = to_lines(table, header)
    if not compressed:
        write_whole(path, lines.values.tobytes())
        return
    contig, start = table["contig"].to_numpy(), table["pos"].to_numpy().astype(np.int64)
    extents = binning.Extents(contig, start, schema.ends(table) - start, np.zeros(len(start), bool))
    parts.write(path, lines, extents, level=6)


def join_parts(written: Sequence[Path], header: VcfHeader, path: Path) -> None:
    head = str(header).encode()
    if is_compressed(path):
        binning.write_vcf_index(path, parts.join(path, head, written), header.contigs)
    else:
        concatenate(path, [head, *written])


def to_lines(table: pa.Table, header: VcfHeader) -> Ragged:
    """Each record's line, with its line end."""
    step = max(SLICE_GENOTYPES // max(len(header.samples), 1), 1)
    slices = (table.slice(first, step) for first in range(0, max(len(table), 1), step))
    return Ragged.concat([Ragged.from_arrow(_lines(one, header)) for one in slices])


def _lines(table: pa.Table, header: VcfHeader) -> pa.Array:
    info = [_info(column(table, INFO + field.key), field) for field in header.info]
    columns = [
        pa.array(header.contigs.names, pa.string()).take(column(table, "contig")),
        to_text(pc.add(column(table, "pos"), 1)),
        *(to_text(column(table, name), QUAL.decimals) for name in schema.FIXED.names[2:]),
        schema.joined(info, ";", len(table)),
    ]
    if header.samples:
        columns += [schema.format_keys(table, header), _sample_columns(table, header)]
    lines = pc.binary_join_element_wise(
        *columns, "\t", null_handling="replace", null_replacement="."
    )
    return pc.binary_join_element_wise(lines, "\n", "")


def _info(values: pa.Array, field: Field) -> pa.Array:
    if field.type == "Flag":
        return pc.if_else(values, field.key, None)
    return pc.binary_join_element_wise(field.key, to_text(values, field.decimals), "=")


def _sample_columns(table: pa.Table, header: VcfHeader) -> pa.Array:
    samples = len(header.samples)
    cells = schema.joined(list(_entries(table, header)), ":", len(table) * samples).fill_null(".")
    return pc.binary_join(schema.lists_of(np.full(len(table), samples), cells), "\t")


def _entries(table: pa.Table, header: VcfHeader) -> Iterator[pa.Array]:
    """For each FORMAT key, its text by record and sample; null in the records without the key."""
    for field in header.formats:
        entries = column(table, FORMAT + field.key)
        texts = to_text(entries.flatten(), field.decimals).fill_null(".")
        if entries.null_count:
            has_key = np.asarray(entries.is_valid()).repeat(len(header.samples))
            texts = texts.take(pa.array(np.cumsum(has_key) - 1, mask=~has_key))
        yield texts
