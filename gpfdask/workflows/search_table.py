"""The few columns that variants are filtered by, so that a genome's are searched at once.

It has a row for each record of the VCF, in its order, and takes about 40 bytes of memory for each.
"""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gpfdask.families.fields import INHERITANCE
from gpfdask.steps.parquet_writer import ParquetWriterProcess
from gpfdask.variants.consequences import BCSQ, CONSEQUENCE, GENE, SEVERITY
from gpfdask.variants.frequencies import frequencies, frequency_fields
from gpfdask.variants.header import Field, VcfHeader
from gpfdask.variants.schema import INFO, column, passes
from gpfdask.variants.values import to_text

SEARCH_TABLE = "run.search.parquet"
WORDS = pa.dictionary(pa.int32(), pa.string())
LAYOUT = pa.schema(
    {
        "contig": pa.int32(),
        "pos": pa.int32(),
        "end": pa.int32(),
        "qual": pa.float32(),
        "frequency": pa.float32(),
        "is_snp": pa.bool_(),
        "passes": pa.bool_(),
        "genes": WORDS,  # all that it has a consequence for, with commas
        "consequence": WORDS,
        "severity": WORDS,
        "inheritance": WORDS,
    },
    metadata={"gpfdask search table": "1"},  # its version
)


def searched_fields(header: VcfHeader) -> VcfHeader:
    """The header with only the fields that the table is made from."""
    fields = BCSQ, GENE, CONSEQUENCE, SEVERITY, INHERITANCE, *frequency_fields(header)
    return header.only(info=[field.key for field in fields])


def search_rows(table: pa.Table, header: VcfHeader) -> pa.Table:
    def text(field: Field) -> pa.Array:
        name = INFO + field.key
        is_there = name in table.column_names
        return to_text(column(table, name)) if is_there else pa.nulls(len(table), pa.string())

    widths, alt = pc.binary_length(table["ref"]).to_numpy(), column(table, "alt")
    rows, alts = np.asarray(pc.list_parent_indices(alt)), alt.flatten().fill_null("")
    is_indel = np.asarray(pc.ascii_is_alpha(alts)) & (
        np.asarray(pc.binary_length(alts)) != widths[rows]
    )
    columns = {
        "contig": table["contig"],
        "pos": table["pos"],
        "end": table["pos"].to_numpy() + widths,
        "qual": table["qual"].fill_null(0).to_numpy().astype(np.float32),
        "frequency": frequencies(table, header).astype(np.float32),
        "is_snp": np.bincount(rows[is_indel], minlength=len(table)) == 0,
        "passes": passes(table),
        "genes": _genes(text(GENE), text(BCSQ)).dictionary_encode(),
        "consequence": text(CONSEQUENCE).dictionary_encode(),
        "severity": text(SEVERITY).dictionary_encode(),
        "inheritance": text(INHERITANCE).dictionary_encode(),
    }
    return pa.table(columns, LAYOUT)


def joined_rows(tables: Iterable[pa.Table]) -> pa.Table:
    """One table, whose columns are each in one piece."""
    return pa.concat_tables([LAYOUT.empty_table(), *tables]).unify_dictionaries().combine_chunks()


def read_search_table(path: Path) -> pa.Table | None:
    """None for one of another version."""
    is_known = pq.read_schema(path).metadata == LAYOUT.metadata
    return joined_rows([pq.read_table(path)]) if is_known else None


class SearchTableProcess(ParquetWriterProcess):
    convert = staticmethod(search_rows)


def _genes(gene: pa.Array, entries: pa.Array) -> pa.Array:
    distinct = pc.binary_join_element_wise(
        "|", gene, ",", entries.fill_null(""), ""
    ).dictionary_encode()
    split = (
        [one.split("|") for one in text.split(",")] for text in distinct.dictionary.to_pylist()
    )
    genes = [",".join(sorted({parts[1] for parts in own if len(parts) > 1})) for own in split]
    return pa.array(genes, pa.string()).take(distinct.indices)
