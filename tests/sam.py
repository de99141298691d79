"""Plain, slow ways between pysam's records and `Reads`, independent of the bulk readers."""

import struct

import numpy as np
import pyarrow as pa
import pysam

from gpfdask.formats.header import SamHeader
from gpfdask.reads.genome import Genome
from gpfdask.reads.schema import NO_QUALITY, SCHEMA, Reads

PACKING = dict(zip("cCsSiIf", "bBhHiIf", strict=True))


def encode_tag(name, value, kind):
    if kind == "B":
        inner = {code: letter for letter, code in PACKING.items()}[value.typecode]
        return f"{name}B{inner}".encode() + struct.pack("<I", len(value)) + value.tobytes()
    if kind in "AZH":
        return f"{name}{kind}{value}".encode() + b"\0" * (kind != "A")
    return f"{name}{kind}".encode() + struct.pack(f"<{PACKING[kind]}", value)


def from_records(records, header):
    groups = {group["ID"]: number for number, group in enumerate(header.read_groups)}
    rows = [
        {
            "name": record.query_name,
            "flag": record.flag,
            "contig": record.reference_id,
            "pos": record.reference_start,
            "mapq": record.mapping_quality,
            "cigar": [length << 4 | op for op, length in record.cigartuples or []],
            "mate_contig": record.next_reference_id,
            "mate_pos": record.next_reference_start,
            "tlen": record.template_length,
            "seq": record.query_sequence or "",
            "qual": list(record.query_qualities or [NO_QUALITY] * record.query_length),
            "tags": b"".join(encode_tag(*tag) for tag in record.get_tags(with_value_type=True)),
            "read_group": groups.get(record.get_tag("RG"), -1) if record.has_tag("RG") else -1,
            "order": number,
        }
        for number, record in enumerate(records)
    ]
    return Reads.from_arrow(pa.Table.from_pylist(rows, SCHEMA))


def load(path):
    """The header and the reads of a SAM or BAM file."""
    with pysam.AlignmentFile(str(path), check_sq=False) as file:
        header = SamHeader.parse(str(file.header))
        return header, from_records(file.fetch(until_eof=True), header)


def parse(text):
    """The header and the reads of SAM text, in which spaces stand for tabs."""
    lines = ["\t".join(line.split()) for line in text.strip().splitlines()]
    header = SamHeader(tuple(line for line in lines if line.startswith("@")))
    parsed = pysam.AlignmentHeader.from_text(str(header))
    records = [pysam.AlignedSegment.fromstring(x, parsed) for x in lines if not x.startswith("@")]
    return header, from_records(records, header)


def load_genome(path):
    with pysam.FastxFile(str(path)) as fasta:
        return Genome.of(*(contig.sequence.upper() for contig in fasta))


def random_bases(rng, length):
    return np.frombuffer(b"ACGT", np.uint8)[rng.integers(0, 4, length)].tobytes().decode()
