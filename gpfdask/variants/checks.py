"""What a table of variants must hold, for its VCF to be valid. Users' frames are checked by it."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.reads.ragged import Array
from gpfdask.variants.genotypes import GENOTYPE, to_alleles
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import FORMAT, INFO, column, lengths_of

NO_FILTERS = r'[\s,<>"]|^;|;;|;$'  # names that would break the header's line, or that are empty
LEAST_INTEGER, MOST_INTEGER = 8 - (1 << 31), (1 << 31) - 1  # htslib reads others as missing


def check(table: pa.Table, header: VcfHeader) -> None:
    """Refuse records outside their contigs, and values that do not fit ALT or VCF."""
    require, records = functools.partial(_require, table, header), np.arange(len(table))
    pos, lengths = table["pos"].to_numpy(), header.contigs.lengths[table["contig"].to_numpy()]
    require(records, (pos >= 0) & (pos < lengths), "it lies outside its contig")
    has_bases = pc.match_substring_regex(column(table, "ref"), "^[A-Za-z]+$").fill_null(False)
    require(records, has_bases, "its ref is not made of bases")
    separators = {"id": r"\s", "alt": r"[\s,]", "filter": NO_FILTERS}
    separators |= {INFO + field.key: r"[\t\n\r;]" for field in header.info}
    separators |= {FORMAT + field.key: r"[\t\n\r:]" for field in header.formats}
    for name, pattern in separators.items():
        rows, values = records, column(table, name)
        while pa.types.is_list(values.type):
            rows, values = rows.repeat(lengths_of(values)), values.flatten()
        if pa.types.is_string(values.type):
            is_clean = pc.invert(pc.match_substring_regex(values, pattern)).fill_null(True)
            require(rows, is_clean, f"its {name} holds a character that VCF takes for a separator")
        elif pa.types.is_integer(values.type):
            numbers = values.fill_null(0).to_numpy()
            fits = (numbers >= LEAST_INTEGER) & (numbers <= MOST_INTEGER)
            require(rows, fits, f"its {name} is too large for VCF's 32 bits; make it a float")

    alts = lengths_of(column(table, "alt"))
    for field in header.info:
        require(records, _fits(column(table, INFO + field.key), field, alts), _misfit(field))
    for field in header.formats:
        entries = column(table, FORMAT + field.key)
        rows, entries = records.repeat(lengths_of(entries)), entries.flatten()
        require(rows, _fits(entries, field, alts[rows]), _misfit(field))
        if field.key == "GT":
            is_spelled = pc.match_substring_regex(entries, GENOTYPE).fill_null(True)
            require(rows, is_spelled, "a GT is no genotype, such as 0/1")
            is_listed = to_alleles(entries).max(axis=1) <= alts[rows]
            require(rows, is_listed, "a GT has an allele that alt does not list")


def _fits(values: pa.Array, field: Field, alts: Array) -> Array:
    if field.number not in ("A", "R"):
        return np.ones(len(values), bool)
    lengths = lengths_of(values)
    return (lengths == 0) | (lengths == alts + (field.number == "R"))


def _misfit(field: Field) -> str:
    return f"its {field.key} does not have one value for each allele"


def _require(
    table: pa.Table, header: VcfHeader, rows: Array, holds: Array | pa.Array, cause: str
) -> None:
    """`holds` is about values, and `rows` are the records that they belong to."""
    for row in rows[~np.asarray(holds)][:1].tolist():
        contig, pos = (table[name][row].as_py() for name in ("contig", "pos"))
        raise InputError(f"the variant at {header.contigs.names[contig]}:{pos + 1}: {cause}")
