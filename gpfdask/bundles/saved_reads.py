"""Saved reads: a folder with an Arrow file of packed blocks for each chunk, and a manifest."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from gpfdask.bundles.read_set import ReadSet
from gpfdask.engine.runner import gather
from gpfdask.engine.tasks import tasks
from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader
from gpfdask.reads.codecs import BUILT_IN, Codec, Packing
from gpfdask.storage.files import existing, staging, write_whole

FORMAT_VERSION = 1
MANIFEST = "bundle.json"


def chunk_path(folder: Path, number: int) -> Path:
    return folder / f"{number:06}.arrow"


def write_chunk(chunk: pa.Table, path: Path) -> int:
    """Write a chunk as an Arrow file, and return the file's checksum."""
    with pa.ipc.new_file(sink := pa.BufferOutputStream(), chunk.schema) as writer:
        writer.write_table(chunk)
    write_whole(path, content := sink.getvalue())
    return zlib.crc32(content)


def read_chunk(path: Path, checksum: int) -> pa.Table:
    if not path.is_file() or zlib.crc32(content := path.read_bytes()) != checksum:
        raise InputError(f"{path}: the file is missing, cut short or damaged")
    return pa.ipc.open_file(content).read_all()


def save(reads: ReadSet, folder: Path) -> None:
    """Write the reads into a new folder, which appears when it is whole."""
    if folder.exists():
        raise InputError(f"{folder} exists; remove it, or choose another name")
    with staging(folder.parent) as hidden:
        (own := hidden / folder.name).mkdir()
        paths = [chunk_path(own, number) for number in range(len(reads.chunks))]
        checksums = gather("save the reads", tasks("save", write_chunk, reads.chunks, paths))
        write_manifest(reads, checksums, own)
        own.rename(folder)


def codec_names(packing: Packing) -> dict[str, str]:
    return {column: codec.name for column, codec in vars(packing).items()}


def write_manifest(reads: ReadSet, checksums: Sequence[int], folder: Path) -> None:
    manifest = {
        "format_version": FORMAT_VERSION,
        "codecs": codec_names(reads.packing),
        "from_aligner": reads.from_aligner,
        "is_grouped": reads.is_grouped,
        "checksums": checksums,
        "header": reads.header.lines,
    }
    write_whole(folder / MANIFEST, json.dumps(manifest).encode())


def load(folder: Path, codecs: Sequence[Codec] = ()) -> ReadSet:
    path = existing(folder / MANIFEST)
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} was saved by a newer gpfdask")
        known = BUILT_IN | {codec.name: codec for codec in codecs}
        if unknown := set(manifest["codecs"].values()) - set(known):
            raise InputError(
                f"{folder} was packed by the codec '{min(unknown)}'; pass it in `codecs`"
            )
        paths = [chunk_path(path.parent, number) for number in range(len(manifest["checksums"]))]
        return ReadSet(
            SamHeader(tuple(manifest["header"])),
            tasks("load", read_chunk, paths, manifest["checksums"]),
            Packing(**{column: known[name] for column, name in manifest["codecs"].items()}),
            str(folder),
            manifest["from_aligner"],
            manifest["is_grouped"],
            files=(path,),
        )
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(f"{path}: the file is damaged") from None
