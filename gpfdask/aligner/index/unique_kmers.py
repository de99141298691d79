"""Which k-mers of the reference occur only once, on either strand, and where some of those lie."""

import functools
import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.aligner.index.text import pieces_of
from gpfdask.engine.progress import Progress
from gpfdask.formats.fasta import Contig
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array

NAME = "kmers"
VERSION = 1  # to be raised with any change of the hash, or of what is marked
MARKS, ANCHORS = f"{NAME}.marks.npy", f"{NAME}.anchors.npy"

SHORTEST_KMER, LONGEST_KMER = 13, 19
NO_KMER = -1
ANCHOR_ONE_IN = 8  # k-mers, chosen by their hashes, so that a read chooses the same
BASES_PER_ANCHOR = 24
BYTES_PER_BASE = 1 / 8 + 4 / BASES_PER_ANCHOR
# Of two bits: so few that the build takes less memory than that of minibwa's index. A third of the
# unique k-mers share their counter, and pass for repeats, which leaves enough.
COUNTERS_PER_BASE = 2
HASH_BITS, INDEX_BITS, BUCKET_BITS = 41, 22, 9
BATCH = (1 << INDEX_BITS) - LONGEST_KMER  # k-mers
MOST_THREADS = 2  # which hash as fast as a third fills the tables


class UniqueKmers(NamedTuple):
    """A k-mer's offset is that of its last base in `Genome.bases`."""

    k: int
    marks: Array  # a bit for each offset, set if its k-mer is surely unique
    anchors: Array  # a hash table without keys: the low 32 bits of the offsets of some of those

    @staticmethod
    def load(folder: Path, bases: int) -> "UniqueKmers":
        return UniqueKmers(kmer_length(bases), np.load(folder / MARKS), np.load(folder / ANCHORS))


class Window(NamedTuple):
    """The last k bases of a sequence, at two bits each."""

    forward: int
    reverse: int
    known: int  # how many bases there have been since an N


def kmer_length(bases: int) -> int:
    """So long that few k-mers recur by chance, and odd, so that none is its own other strand."""
    return min(max(int(math.log(2 * bases, 4)) + 5, SHORTEST_KMER), LONGEST_KMER) | 1


def build(
    fasta: Path, contigs: Sequence[Contig], threads: int, progress: Progress, folder: Path
) -> None:
    """Count all k-mers by their hashes, and then mark those that were counted once."""
    bases = sum(contig.length for contig in contigs)
    counters = np.zeros(bases * COUNTERS_PER_BASE // 4 + 1, np.uint8)
    marks = np.zeros(fasta.stat().st_size // 8 + 1, np.uint8)
    anchors = np.zeros(bases // BASES_PER_ANCHOR + 1, np.uint32)
    kmers, ranks = UniqueKmers(kmer_length(bases), marks, anchors), np.zeros(len(anchors), np.uint8)
    with ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:

        def batches(step: str) -> Iterator[tuple[int, Array]]:
            """The k-mers of each stretch, and its offset."""
            report = functools.partial(progress, f"index: {step}")
            for offset, letters in pieces_of(fasta, contigs, report, kmers.k - 1):
                firsts = range(0, len(letters), BATCH)
                stretches = [letters[first : first + BATCH + kmers.k - 1] for first in firsts]
                each = pool.map if len(stretches) > 1 else map  # there may be a million contigs
                found = each(functools.partial(_entries, k=kmers.k), stretches)
                yield from zip((offset + first for first in firsts), found, strict=True)

        for _, entries in batches("count the k-mers"):
            _count(counters, entries)
        for offset, entries in batches("mark the unique k-mers"):
            _mark(kmers, ranks, counters, offset, entries)
    np.save(folder / MARKS, marks)
    np.save(folder / ANCHORS, anchors)


def _entries(letters: Array, k: int) -> Array:
    """Each k-mer as its hash above its index, roughly sorted: a human's tables are then walked
    in order, which is three times as fast as at random."""
    entries, sizes = np.empty(len(letters), np.int64), np.zeros(1 << BUCKET_BITS, np.int64)
    entries = entries[: _hash_all(letters, k, entries, sizes)]
    _deal(entries, np.cumsum(sizes) - sizes, dealt := np.empty_like(entries))
    return dealt


@kernel
def _hash_all(letters: Array, k: int, entries: Array, sizes: Array) -> int:
    window, count = Window(0, 0, 0), 0
    for at in range(len(letters)):
        window = rolled(window, letters[at], k)
        hashed = hash_of(window, k)
        if hashed != NO_KMER:
            entries[count], count = hashed << INDEX_BITS | at, count + 1
            sizes[hashed >> HASH_BITS - BUCKET_BITS] += 1
    return count


@kernel
def _deal(entries: Array, ends: Array, dealt: Array) -> None:
    for entry in entries:
        bucket = entry >> INDEX_BITS + HASH_BITS - BUCKET_BITS
        dealt[ends[bucket]] = entry
        ends[bucket] += 1


@helper
def rolled(window: Window, letter: int, k: int) -> Window:
    code = int(np.int64(BASE_CODES[letter]))
    forward = (window.forward << 2 | code & 3) & (1 << 2 * k) - 1
    reverse = window.reverse >> 2 | (3 - code & 3) << 2 * k - 2
    return Window(forward, reverse, 0 if code == OTHER_BASE else window.known + 1)


@helper
def hash_of(window: Window, k: int) -> int:
    """A k-mer's hash, which is the same on either strand."""
    state = np.uint64(min(window.forward, window.reverse) + 1) * np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(32)) * np.uint64(0xBF58476D1CE4E5B9)
    hashed = int(np.int64((state ^ state >> np.uint64(29)) >> np.uint64(64 - HASH_BITS)))
    return hashed if window.known >= k else NO_KMER


@helper
def is_anchor(hashed: int) -> bool:
    return hashed % ANCHOR_ONE_IN == 0


@helper
def slot_of(hashed: int, slots: int) -> int:
    """A number below `slots`, from the hash's high bits, without a division."""
    return int(np.int64(hashed / (1 << HASH_BITS) * slots))


@helper
def is_marked(marks: Array, offset: int) -> bool:
    return marks[offset >> 3] >> (offset & 7) & 1 == 1


@helper
def _counter(counters: Array, hashed: int) -> tuple[int, int]:
    """The byte of a k-mer's counter, and its place there. Its bits say: once, and again."""
    return slot_of(hashed, len(counters)), hashed >> 2 & 6


@kernel
def _count(counters: Array, entries: Array) -> None:
    for entry in entries:
        byte, place = _counter(counters, entry >> INDEX_BITS)
        counters[byte] |= (counters[byte] << 1 & 2 << place) | 1 << place


@kernel
def _mark(kmers: UniqueKmers, ranks: Array, counters: Array, first: int, entries: Array) -> None:
    for entry in entries:
        hashed, offset = entry >> INDEX_BITS, first + (entry & (1 << INDEX_BITS) - 1)
        byte, place = _counter(counters, hashed)
        is_unique = counters[byte] >> place & 3 == 1
        kmers.marks[offset >> 3] |= is_unique << (offset & 7)
        if is_anchor(hashed) & is_unique:
            # By rank, or the last contigs would take most slots from the first.
            slot, rank = slot_of(hashed, len(ranks)), hashed >> 5 & 255
            if rank >= ranks[slot]:
                kmers.anchors[slot], ranks[slot] = offset & 0xFFFFFFFF, rank
