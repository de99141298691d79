"""The Arrow table of variants: one row for each VCF record, sorted by contig and position.

After the `FIXED` columns comes one for each field of the header, named as bcftools names it:

    INFO/DP      a value, or a list of values unless the field's Number is 1
    FORMAT/AD    a list with one such entry for each sample

So a table has as many columns for 10,000 samples as for one. Null stands for VCF's ".", and
a FORMAT column is null as a whole in a record that does not have the key.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.reads.genome import coordinate
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.variants.header import Field, VcfHeader

INFO, FORMAT = "INFO/", "FORMAT/"

FIXED = pa.schema(
    {
        "contig": pa.int32(),  # its place in the header
        "pos": pa.int32(),  # from 0, as that of reads
        "id": pa.string(),
        "ref": pa.string(),
        "alt": pa.list_(pa.string()),
        "qual": pa.float64(),
        "filter": pa.string(),
    }
)


def schema_of(header: VcfHeader) -> pa.Schema:
    info = [(INFO + field.key, info_type(field)) for field in header.info]
    formats = [(FORMAT + field.key, pa.list_(sample_type(field))) for field in header.formats]
    return pa.schema([*FIXED, *info, *formats])


def info_type(field: Field) -> pa.DataType:
    return _type(field, pa.int64())


def sample_type(field: Field) -> pa.DataType:
    """The type of one sample's entry. Its integers have 32 bits, as in BCF."""
    return _type(field, pa.int32())


def _type(field: Field, integer: pa.DataType) -> pa.DataType:
    value = {"Integer": integer, "Float": pa.float64(), "Flag": pa.bool_()}.get(
        field.type, pa.string()
    )
    return pa.list_(value) if field.is_list else value


def table_of(header: VcfHeader, columns: Mapping[str, Any]) -> pa.Table:
    """Build a table from arrays or lists. The columns that are not given are null."""
    schema, size = schema_of(header), len(columns["pos"])
    filled = [columns[f.name] if f.name in columns else pa.nulls(size, f.type) for f in schema]
    return pa.Table.from_arrays(filled, schema=schema)


def empty_table(header: VcfHeader) -> pa.Table:
    return schema_of(header).empty_table()


def packed(table: pa.Table) -> bytes:
    """A table compressed, for one of the many that wait for the writer in a cohort."""
    sink, options = (
        pa.BufferOutputStream(),
        pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False),
    )
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def unpacked(content: bytes) -> pa.Table:
    return pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


def column(table: pa.Table, name: str) -> pa.Array:
    """A column in one piece."""
    whole = table[name]
    return whole.chunk(0) if whole.num_chunks == 1 else whole.combine_chunks()


def coordinates(table: pa.Table) -> Array:
    """Each record's contig and position as one number, by which the table is sorted."""
    return coordinate(table["contig"].to_numpy(), table["pos"].to_numpy())


def ends(table: pa.Table) -> Array:
    """Where each record ends: with its REF or, as a block of a gVCF does, at its END."""
    end = table["pos"].to_numpy().astype(np.int64) + pc.binary_length(table["ref"]).to_numpy()
    name = f"{INFO}END"
    if name in table.schema.names and pa.types.is_integer(table[name].type):
        return np.maximum(end, table[name].fill_null(0).to_numpy())
    return end


def passes(table: pa.Table) -> Array:
    """Which records fail no filter."""
    return np.asarray(pc.equal(table["filter"].fill_null("PASS"), "PASS"), bool)


def lists_of(lengths: Array, values: pa.Array) -> pa.Array:
    """Cut values into lists of these lengths. A list of length 0 is null."""
    offsets = pa.array(offsets_of(lengths), pa.int32())
    return pa.ListArray.from_arrays(offsets, values, mask=pa.array(lengths == 0))


def lengths_of(lists: pa.Array) -> Array:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


def of_samples(table: pa.Table, key: str, samples: Array) -> pa.Array:
    """A FORMAT key's entries: the first sample's in each record, then the second's, and so on."""
    if FORMAT + key not in table.schema.names:
        return pa.nulls(len(table) * len(samples))
    entries = column(table, FORMAT + key)
    lengths = lengths_of(entries)
    places = samples[:, None] + offsets_of(lengths)[:-1]
    return entries.flatten().take(
        pa.array(places.ravel(), mask=np.tile(lengths == 0, len(samples)))
    )


def format_keys(table: pa.Table, header: VcfHeader) -> pa.Array:
    """The FORMAT keys that each record has, such as "GT:AD:DP"."""
    keys = [
        pc.if_else(column(table, FORMAT + f.key).is_valid(), f.key, None) for f in header.formats
    ]
    return joined(keys, ":", len(table))


def joined(texts: Sequence[pa.Array], separator: str, size: int) -> pa.Array:
    """Join, row by row, the texts that are not null. A row without any is null."""
    led = [
        pc.binary_join_element_wise(separator, own, "") for own in texts if own.null_count < size
    ]
    if not led:
        return pa.nulls(size, pa.string())
    whole = pc.binary_join_element_wise(*led, "", null_handling="replace")
    return pc.if_else(pc.equal(whole, ""), None, pc.binary_replace_slice(whole, 0, 1, ""))
