"""What files hold, as estimated from their starts. A fault is left to the checks that read all."""

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import igzip
from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.formats import text
from gpfdask.formats.alignments import AlignmentFile
from gpfdask.formats.fasta import Reference
from gpfdask.formats.fastq.parser import parse
from gpfdask.reads.blocks import pack
from gpfdask.reads.codecs import Packing
from gpfdask.reads.ragged import Array

STORED_BYTES, MOST_TEXT = 1 << 19, 1 << 24  # of a file
MOST_FILES = 8  # of one kind; they stand for the others
ALIGNMENT_BYTES = 16  # that aligning adds to a packed read
MOST_BASES_PER_COMPRESSED_BYTE = 3.3  # a genome's start may be far more repetitive than the rest
MOST_PACKED_PER_BYTE = 1.1  # of FASTQ, whose start may be adapter dimers or failed reads


class Amount(NamedTuple):
    reads: float
    bases: float
    packed: float  # bytes, once they are aligned
    copies: float  # bytes of gzip, of FASTQ that is compressed in another way


def reads_in(
    fastq: Sequence[Path], alignments: Sequence[Path], reference: Path | None, packing: Packing
) -> Amount:
    found = _total(fastq, lambda path: _in_fastq(path, packing))
    found = found + _total(alignments, lambda path: _in_alignments(path, reference, packing))
    return Amount._make((found + np.zeros(len(Amount._fields))).tolist())


def bases_in(fasta: Path) -> float:
    start, share = _start_of(fasta)
    bases = sum(len(line.strip()) for line in start.splitlines() if not line.startswith(b">"))
    return min(bases / share, MOST_BASES_PER_COMPRESSED_BYTE * fasta.stat().st_size)


def sites_in(vcf: Path) -> float:
    start, share = _start_of(vcf)
    return (start.count(b"\n") - start.count(b"\n#")) / share


def _total(paths: Sequence[Path], glance: Callable[[Path], Array]) -> Array | float:
    by_kind, total = defaultdict[str, list[Path]](list), 0.0
    for path in paths:
        by_kind[path.suffix].append(path)
    for alike in by_kind.values():
        some = alike[:: -(-len(alike) // MOST_FILES)]
        with suppress(InputError):
            total += sum(map(glance, some)) * _size(alike) / max(_size(some), 1)
    return total


def _size(paths: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in paths)


def _in_fastq(path: Path, packing: Packing) -> Array:
    start, share = _start_of(path)
    records, _ = parse(np.frombuffer(bytearray(start), np.uint8), False, path, 0)
    codecs = packing.names, packing.bases, packing.qualities
    packed = sum(len(codec.encode(column)) for codec, column in zip(codecs, records, strict=True))
    is_copied = text.compression_of(path) not in (None, "gz")
    copies = len(igzip.compress(start, 1)) if is_copied else 0
    reads, bases = records.seq.size, len(records.seq.values)
    packed += ALIGNMENT_BYTES * reads
    share = max(share, packed / max(MOST_PACKED_PER_BYTE * path.stat().st_size, 1))
    return np.array(Amount(reads, bases, packed, copies)) / share


def _in_alignments(path: Path, reference: Path | None, packing: Packing) -> Array:
    file = AlignmentFile.open(path, Reference.open(reference).fasta if reference else None)
    reads, share = file.glance(4 * STORED_BYTES)
    return (
        np.array(Amount(reads.size, len(reads.seq.values), pack(reads, packing).nbytes, 0)) / share
    )


def _start_of(path: Path) -> tuple[bytes, float]:
    """The text at the start of a file, and the share of the file that it comes from, at most."""
    with path.open("rb") as file:
        stored = file.read(STORED_BYTES)
    start, used = _inflated(stored) if text.compression_by(stored) else (stored, len(stored))
    return start, max(used, 1) / max(path.stat().st_size, 1)


def _inflated(stored: bytes) -> tuple[bytes, int]:
    """The text of a file's first bytes, and how many it took: bzip2 yields only whole blocks."""
    source, start, used = io.BytesIO(stored), bytearray(), len(stored)
    with (
        suppress(*text.DAMAGE),
        xopen(source, "rb", threads=0, format=text.compression_by(stored)) as file,
    ):
        while len(start) < MOST_TEXT and (piece := file.read(1 << 13)):
            start += piece
            used = source.tell()
    return bytes(start), used
