"""The two files of minibwa's index. All numbers are little-endian, of 64 bits.

`.l2b` holds the contigs, their gaps and their bases. `.mbw` holds the Burrows-Wheeler transform
(BWT) of both strands, in blocks of 128 bases that begin with the counts so far, and then every
16th entry of the suffix array.
"""

import shutil
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from gpfdask.aligner.index.sorting import Bucket
from gpfdask.aligner.index.text import PIECE, WORD, Text, base_at
from gpfdask.formats.fasta import Contig
from gpfdask.jit import kernel
from gpfdask.reads.ragged import Array

PREFIX = "minibwa"
L2B, MBW = f"{PREFIX}.l2b", f"{PREFIX}.mbw"

# Contigs, bases, gaps, soft-masked stretches, bytes of names and of descriptions, words of bases.
L2B_HEADER = struct.Struct("<4s4x7Q")
# The log of the suffix array's spacing, the row of the whole text, the running counts of the bases.
MBW_HEADER = struct.Struct("<4sI5Q")
BLOCK, BLOCK_BYTES = 128, 64
SPACING_BITS = 4

_CODES = np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3
REVERSED = (_CODES << np.array([0, 2, 4, 6])).sum(axis=1).astype(np.uint8)  # a byte's four bases


def is_whole(folder: Path) -> bool:
    """Whether the files are as long as their headers say. minibwa loads them even if not."""
    l2b, mbw = folder / L2B, folder / MBW
    with l2b.open("rb") as one, mbw.open("rb") as other:
        header = one.read(L2B_HEADER.size).ljust(L2B_HEADER.size)
        _, contigs, bases, gaps, masks, names, descriptions, words = L2B_HEADER.unpack(header)
        _, spacing_bits, *_ = MBW_HEADER.unpack(other.read(MBW_HEADER.size).ljust(MBW_HEADER.size))
    l2b_size = L2B_HEADER.size + 8 * (contigs + 2 * gaps + 2 * masks + words) + names + descriptions
    return (l2b.stat().st_size, mbw.stat().st_size) == (l2b_size, mbw_size(bases, spacing_bits))


def mbw_size(bases: int, spacing_bits: int = SPACING_BITS) -> int:
    blocks, samples = -(-2 * bases // BLOCK), (2 * bases >> spacing_bits) + 1
    return MBW_HEADER.size + BLOCK_BYTES * blocks + 8 * (4 + 1 + samples)


def write_l2b(path: Path, contigs: Sequence[Contig], text: Text, gaps: Array) -> None:
    bases, names = text.length // 2, "".join(f"{contig.name}\0" for contig in contigs).encode()
    forward = text.words[: -(-bases // WORD)]
    sizes = len(contigs), bases, len(gaps), 0, len(names), len(contigs), len(forward)
    last = forward[-1:] & ~np.uint64(4 ** (-bases % WORD) - 1)  # without the other strand
    with path.open("wb") as file:
        file.write(L2B_HEADER.pack(b"L2B\1", *sizes))
        file.write(np.array([contig.length for contig in contigs], "<u8").data)
        file.write(gaps.astype("<u8").tobytes())
        for words in *np.array_split(forward[:-1], bases // PIECE + 1), last:
            file.write(REVERSED[words.astype(">u8").view(np.uint8)].data)
        file.write(names + bytes(len(contigs)))


class Rows(NamedTuple):
    """What the index keeps of some sorted suffixes."""

    bwt: Array  # the base before each, but for the whole text's, which has none
    samples: Array
    whole_text: int = 0  # its row, if it is among them

    @staticmethod
    def of(bucket: Bucket) -> "Rows":
        first, positions = 1 + bucket.first, bucket.positions  # the empty suffix has row 0
        samples = positions[-first % 2**SPACING_BITS :: 2**SPACING_BITS].astype("<i8")
        bwt, whole = bucket.entries.astype(np.uint8) & 3, np.flatnonzero(positions == 0)
        return Rows(np.delete(bwt, whole), samples, int((first + whole).sum()))

    @staticmethod
    def of_empty_suffix(text: Text) -> "Rows":
        last = base_at(text.words, text.length - 1)
        return Rows(np.array([last], np.uint8), np.array([-1], "<i8"))


@dataclass
class MbwWriter:
    """Collects the file's two parts in temporary files, as the sorted suffixes arrive."""

    blocks: IO[bytes]
    samples: IO[bytes]
    counts: Array = field(default_factory=lambda: np.zeros(4, np.int64))
    waiting: Array = field(default_factory=lambda: np.empty(0, np.uint8))  # less than a block
    whole_text: int = 0

    def add(self, rows: Rows) -> None:
        bwt = np.concatenate([self.waiting, rows.bwt])
        ready, self.waiting = np.split(bwt, [len(bwt) // BLOCK * BLOCK])
        self.blocks.write(_blocks(ready, self.counts).tobytes())
        self.samples.write(rows.samples.tobytes())
        self.whole_text += rows.whole_text

    def finish(self, path: Path) -> None:
        self.blocks.write(_blocks(self.waiting, self.counts).tobytes())
        self.blocks.write(struct.pack("<5Q", *self.counts, self.samples.tell() // 8))
        with path.open("wb") as file:
            running = np.cumsum(self.counts)
            file.write(MBW_HEADER.pack(b"MBW\2", SPACING_BITS, self.whole_text, *running))
            for part in self.blocks, self.samples:
                part.seek(0)
                shutil.copyfileobj(part, file, 1 << 22)
                part.close()  # which frees its room on the disk


@kernel
def _blocks(bwt: Array, counts: Array) -> Array:
    """Pack bases into blocks, and add them to the `counts`.

    The highest byte of a block's count has that of its first half, if there is a second half.
    """
    blocks = np.zeros((-(-len(bwt) // BLOCK), 8), np.int64)
    for first in range(0, len(bwt), WORD):
        block, quarter, word, tallies = first // BLOCK, first % BLOCK // WORD, 0, 0
        for index in range(min(WORD, len(bwt) - first)):
            base = int(np.int64(bwt[np.uint64(first + index)]))
            word |= base << 2 * index
            tallies += 1 << 8 * base
        blocks[block, 4 + quarter] = word
        for code in range(4):
            if quarter == 0:
                blocks[block, code] = counts[code]
            if quarter == 2:
                blocks[block, code] |= counts[code] - blocks[block, code] << 56
            counts[code] += tallies >> 8 * code & 255
    return blocks
