"""The VCF that gpfdask writes: its header, its files, and its records as a table."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from gpfdask.errors import InputError
from gpfdask.formats import binning, parts
from gpfdask.formats.header import Contigs
from gpfdask.reads.ragged import Ragged
from gpfdask.storage.files import concatenate, write_whole

COLUMNS = ("CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT")
TYPES = {"Integer": pa.int64(), "Float": pa.float64(), "String": pa.string()}
LARGEST_BLOCK = 1 << 26


class Field(NamedTuple):
    key: str
    number: str
    type: str
    description: str


@dataclass(frozen=True)
class VcfHeader:
    contigs: Contigs
    samples: tuple[str, ...]
    info: tuple[Field, ...]
    formats: tuple[Field, ...]
    other: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = ["##fileformat=VCFv4.2", f"##source=gpfdask {version('gpfdask')}", *self.other]
        for kind, fields in ("INFO", self.info), ("FORMAT", self.formats):
            layout = '##{}=<ID={},Number={},Type={},Description="{}">'
            lines += [layout.format(kind, *field) for field in fields]
        lines += map("##contig=<ID={},length={}>".format, *self.contigs)
        return "\n".join([*lines, "#" + "\t".join([*COLUMNS, *self.samples]), ""])


def is_compressed(path: Path) -> bool:
    if not path.name.lower().endswith((".vcf", ".vcf.gz")):
        raise InputError(f"{path}: the name must end in .vcf.gz or .vcf")
    return path.suffix.lower() == ".gz"


def write_part(pieces: Sequence[bytes], contigs: Contigs, path: Path, compressed: bool) -> None:
    if not compressed:
        write_whole(path, *pieces)
        return
    text = np.frombuffer(bytearray().join(pieces), np.uint8)
    lines = Ragged(text, np.r_[0, np.flatnonzero(text == ord("\n")) + 1])
    parts.write(path, lines, _extents(lines, contigs), level=6)


def join_parts(written: Sequence[Path], header: VcfHeader, path: Path) -> None:
    head = str(header).encode()
    if is_compressed(path):
        binning.write_vcf_index(path, parts.join(path, head, written), header.contigs)
    else:
        concatenate(path, [head, *written])


def _extents(lines: Ragged, contigs: Contigs) -> binning.Extents:
    """A record covers its REF or, as a block of a gVCF, reaches to its END."""
    fields = pc.split_pattern(lines.to_strings(), "\t", max_splits=len(COLUMNS) - 1)
    chrom, pos, ref, info = (
        pc.list_element(fields, COLUMNS.index(name)) for name in ("CHROM", "POS", "REF", "INFO")
    )
    start = pos.cast(pa.int64()).to_numpy() - 1
    end = pc.struct_field(pc.extract_regex(info, r"(?:^|;)END=(?P<end>\d+)"), "end")
    to_end = end.cast(pa.int64()).fill_null(0).to_numpy() - start
    contig = pc.index_in(chrom, pa.array(contigs.names, pa.large_string())).to_numpy()
    length = np.maximum(pc.binary_length(ref).to_numpy(), to_end)
    return binning.Extents(contig, start, length, np.zeros(len(start), bool))


def to_table(lines: bytes, header: VcfHeader) -> pa.Table:
    """The fixed columns in lower case, each INFO key, and each sample's fields as SAMPLE.KEY."""
    names = [*COLUMNS, *map(str, range(len(header.samples)))]
    schema = pa.schema(
        dict.fromkeys(names, pa.string()) | {"POS": pa.int64(), "QUAL": pa.float64()}
    )
    text = schema.empty_table()
    if lines:
        block = min(len(lines), LARGEST_BLOCK)  # Arrow refuses a line that is longer than a block
        text = pyarrow.csv.read_csv(
            io.BytesIO(lines),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=["."], strings_can_be_null=True
            ),
        ).combine_chunks()
    columns = {name.lower(): text[name] for name in COLUMNS[:7]}
    for field in header.info:
        found = pc.extract_regex(text["INFO"], f"(?:^|;){field.key}=(?P<value>[^;]*)")
        columns[field.key] = _typed(pc.struct_field(found, "value"), field)
    keys = pc.split_pattern(text["FORMAT"].combine_chunks(), ":")
    for number, sample in enumerate(header.samples):
        values = pc.split_pattern(text[str(number)].combine_chunks(), ":")
        by_key = pa.MapArray.from_arrays(keys.offsets, keys.values, values.values)
        for field in header.formats:
            columns[f"{sample}.{field.key}"] = _typed(
                pc.map_lookup(by_key, field.key, "first"), field
            )
    return pa.table(columns)


def _typed(texts: pa.Array, field: Field) -> pa.Array:
    texts = pc.if_else(pc.equal(texts, "."), None, texts)
    if field.number == "1":
        return texts.cast(TYPES[field.type])
    return pc.split_pattern(texts, ",").cast(pa.list_(TYPES[field.type]))
