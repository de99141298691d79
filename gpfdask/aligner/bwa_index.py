"""Finds the index that the user made with `bwa index`, and checks it against the reference.

bwa checks nothing. With a stale index it aligns to the old bases, and with a cut one it crashes.
"""

from pathlib import Path

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array

SUFFIXES = (".amb", ".ann", ".bwt", ".pac", ".sa")
STEP = 1 << 24  # bases that are compared at once


def index_file(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(prefix.name + suffix)


def users_index(reference: Reference) -> Path | None:
    """The prefix of an index beside the reference. One that does not fit it is refused."""
    path = reference.path
    for prefix in index_file(path, ".64"), path, path.with_suffix(""):
        if index_file(prefix, ".bwt").exists():
            if cause := _fault(prefix, reference):
                raise InputError(
                    f"{prefix}.*: bwa's index {cause}; run `bwa index` again, or remove these files"
                )
            return prefix
    return None


def _fault(prefix: Path, reference: Reference) -> str | None:
    if missing := [suffix for suffix in SUFFIXES if not index_file(prefix, suffix).is_file()]:
        return f"lacks its {missing[0]} file"
    if not _has_same_contigs(index_file(prefix, ".ann"), reference):
        return f"has other contigs than {reference.path}"
    if not _is_whole(prefix, int(reference.genome.lengths.sum())):
        return "is cut short or damaged"
    if not _has_same_bases(index_file(prefix, ".pac"), reference):
        return f"has other bases than {reference.path}"
    return None


def _has_same_contigs(ann: Path, reference: Reference) -> bool:
    """After the first line each contig has two, whose second words are its name and its length."""
    words = [word for line in ann.read_bytes().splitlines()[1:] for word in line.split()[1:2]]
    contigs = reference.contigs.values()
    return words == [str(word).encode() for one in contigs for word in (one.name, one.length)]


def _is_whole(prefix: Path, bases: int) -> bool:
    with index_file(prefix, ".sa").open("rb") as file:
        sampled_every = int.from_bytes(file.read(44)[40:], "little") or 1
    both_strands = 2 * bases
    words, checkpoints = -(-both_strands // 16), -(-both_strands // 128) + 1
    sizes = {
        ".pac": bases // 4 + 2,
        ".bwt": 40 + 4 * words + 32 * checkpoints,
        ".sa": 56 + 8 * (both_strands // sampled_every),
    }
    return all(index_file(prefix, suffix).stat().st_size == size for suffix, size in sizes.items())


def _has_same_bases(pac: Path, reference: Reference) -> bool:
    """bwa puts random bases in the place of those that are not A, C, G or T."""
    packed, genome, done = np.memmap(pac, np.uint8, "r"), reference.genome, 0
    for start, length in zip(genome.starts.tolist(), genome.lengths.tolist(), strict=True):
        for first in range(start, start + length, STEP):
            ours = BASE_CODES[genome.bases[first : min(first + STEP, start + length)]]
            theirs = _unpack(packed, done, len(ours))
            if ((ours != theirs) & (ours != OTHER_BASE)).any():
                return False
            done += len(ours)
    return True


def _unpack(packed: Array, first: int, count: int) -> Array:
    """There are four bases to a byte, the first in its highest bits."""
    covering = packed[first // 4 : (first + count) // 4 + 1]
    codes = covering[:, None] >> np.array([6, 4, 2, 0], np.uint8) & 3
    return codes.ravel()[first % 4 :][:count]
