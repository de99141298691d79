"""Parses a user's VCF into the table of variants."""

import dataclasses
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.formats import info_text
from gpfdask.formats.text import scan
from gpfdask.formats.vcf_text import CONTIG_LINE, VcfLines, VcfSurvey
from gpfdask.reads.contigs import Contigs
from gpfdask.reads.ragged import Array
from gpfdask.variants import schema
from gpfdask.variants.genotypes import GENOTYPE
from gpfdask.variants.header import COLUMNS, Field, VcfHeader
from gpfdask.variants.schema import FORMAT, INFO
from gpfdask.variants.values import from_text

ATTRIBUTE = re.compile(r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|([^,>]*))')
REWRITTEN = ("##fileformat=", "##source=gpfdask ", "##INFO=", "##FORMAT=", "##contig=", "#CHROM")


def parse_file(path: Path) -> tuple[pa.Table, VcfHeader]:
    """All of a file that is small enough for memory."""
    with tempfile.TemporaryDirectory() as scratch:
        file = scan(path, survey := VcfSurvey(path), Path(scratch))
        header = parse_header(survey.header)
        tables = [parse_records(chunk.read(file), header) for chunk in survey.chunks]
    return pa.concat_tables(tables), header


def parse_header(lines: Sequence[str]) -> VcfHeader:
    """The header of these lines, of which the last names the columns."""
    lengths = {found[1]: int(found[2]) for found in map(CONTIG_LINE.match, lines) if found}
    return VcfHeader(
        Contigs(tuple(lengths), np.array(list(lengths.values()), np.int64)),
        tuple(lines[-1].split("\t")[len(COLUMNS) :]),
        _declared(lines, "INFO"),
        tuple(sorted(_declared(lines, "FORMAT"), key=lambda field: field.key != "GT")),
        tuple(line for line in lines if not line.startswith(REWRITTEN)),
    )


def with_contigs_of(records: VcfLines, header: VcfHeader) -> VcfHeader:
    """The header with just the contigs that the records name, for a file that may declare none."""
    names = tuple(records.columns(2)[0].unique().to_pylist())
    return dataclasses.replace(header, contigs=Contigs(names, np.zeros(len(names), np.int64)))


def parse_records(records: VcfLines, header: VcfHeader, samples: Array | None = None) -> pa.Table:
    """The table of the records. It has only the fields of `header`, and only these `samples`."""
    width = len(COLUMNS) + len(header.samples) if header.samples else len(COLUMNS) - 1
    is_whole = pc.equal(pc.count_substring(records.lines, "\t"), width - 1)
    records.require(is_whole, f"a record should have {width} columns, separated by tabs")
    chrom, pos, *fixed, info = records.columns(len(COLUMNS) - 1)
    contig = pc.index_in(chrom, pa.array(header.contigs.names, chrom.type))
    records.require(contig.is_valid(), "the header has no line '##contig' with its length")
    records.require(pc.less(pos, 1 << 31), "POS is too large")

    columns = {"contig": contig, "pos": pc.subtract(pos, 1).cast(pa.int32())}
    for field, texts in zip(list(schema.FIXED)[2:], fixed, strict=True):
        columns[field.name] = _parsed(texts, field.type, records, field.name.upper())
    records.require(columns["ref"].is_valid(), "REF is missing")
    columns |= {INFO + field.key: _info(info, field, records) for field in header.info}
    if header.formats and header.samples:
        chosen = np.arange(len(header.samples)) if samples is None else samples
        columns |= _sample_columns(records, header.formats, chosen)
    return schema.table_of(header, columns)


def _declared(lines: Sequence[str], kind: str) -> tuple[Field, ...]:
    fields = {}
    for line in (line for line in lines if line.startswith(f"##{kind}=<")):
        found = ATTRIBUTE.findall(line.partition("<")[2])
        given = {name: quoted or plain for name, quoted, plain in found}
        key, number = given.get("ID", ""), given.get("Number", ".")
        field = Field(key, number, given.get("Type", "String"), given.get("Description", ""))
        fields[key] = field._replace(source=given.get("Source", ""))
    return tuple(fields.values())


def _info(info: pa.Array, field: Field, records: VcfLines) -> pa.Array:
    if field.type == "Flag":
        return info_text.has_any(info, [field.key])
    return _parsed(info_text.value_of(info, field.key), schema.info_type(field), records, field.key)


def _sample_columns(
    records: VcfLines, fields: Sequence[Field], samples: Array
) -> Iterator[tuple[str, pa.Array]]:
    columns = pc.split_pattern(records.lines, "\t")
    first = columns.offsets.to_numpy()[:-1] + len(COLUMNS)
    formats = columns.values.take(first - 1).dictionary_encode()
    layouts = [own.split(":") for own in formats.dictionary.to_pylist()]
    cells = pc.split_pattern(columns.values.take((first[:, None] + samples).ravel()), ":")
    offsets = cells.offsets.to_numpy()
    for field in fields:
        by_layout = [keys.index(field.key) if field.key in keys else -1 for keys in layouts]
        places = np.array(by_layout, np.int64)[formats.indices.to_numpy()]
        at = offsets[:-1] + places.repeat(len(samples))
        is_absent = (at < offsets[:-1]) | (at >= offsets[1:])  # the last fields may be left out
        texts = cells.values.take(pa.array(at, mask=is_absent))
        if field.key == "GT":
            is_genotype = pc.match_substring_regex(texts, GENOTYPE).fill_null(True)
            _require(np.asarray(is_genotype), texts, records, field.key)
        entries = _parsed(texts, schema.sample_type(field), records, field.key)
        has_key = places >= 0
        entries = entries.filter(has_key.repeat(len(samples)))
        yield FORMAT + field.key, schema.lists_of(has_key * len(samples), entries)


def _parsed(texts: pa.Array, kind: pa.DataType, records: VcfLines, what: str) -> pa.Array:
    """Parse texts, of which each record has the same number."""
    try:
        return from_text(texts, kind)
    except pa.ArrowInvalid:
        bad = next(text for text in texts.unique().to_pylist() if not _can_parse(text, kind))
        _require(np.asarray(pc.not_equal(texts, bad).fill_null(True)), texts, records, what)
        raise


def _can_parse(text: str | None, kind: pa.DataType) -> bool:
    try:
        from_text(pa.array([text], pa.string()), kind)
    except pa.ArrowInvalid:
        return False
    return True


def _require(is_good: Array, texts: pa.Array, records: VcfLines, what: str) -> None:
    if not is_good.all():
        shown = texts[int(is_good.argmin())].as_py()[:40]
        by_record = is_good.reshape(len(records.lines), -1).all(axis=1)
        records.require(by_record, f"'{shown}' is no value for {what}")
