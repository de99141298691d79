"""The text that is indexed: all contigs end to end, and then their reverse complement."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.formats import human
from gpfdask.formats.fasta import Contig
from gpfdask.jit import helper, kernel
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array

WORD = 32  # bases
PIECE = 1 << 24  # bases that are read at once
SEED = 11  # minibwa's, for the bases that stand in for N


class Text(NamedTuple):
    """Two bits a base, the first of a word highest, so that words compare as their bases do."""

    words: Array  # uint64; zeros follow the end
    length: int


def bytes_of_text(bases: int) -> int:
    return 8 * (2 * bases // WORD + 2)


def read_text(
    fasta: Path, contigs: Sequence[Contig], report: Callable[[int, int], None]
) -> tuple[Text, Array]:
    """Pack the contigs of a reference's clean copy. Also return the starts and ends of its Ns."""
    bases = sum(contig.length for contig in contigs)
    text = Text(np.zeros(bytes_of_text(bases) // 8, np.uint64), 2 * bases)
    gaps, done, drawn = [np.empty(0, np.int64)], 0, 0
    for _, letters in pieces_of(fasta, contigs, report):
        before, drawn = drawn, _pack(text, done, letters, drawn)
        if drawn > before:
            is_gap = BASE_CODES[letters] == OTHER_BASE
            gaps.append(done + np.flatnonzero(np.diff(is_gap, prepend=False, append=False)))
        done += len(letters)
    return text, _joined(np.concatenate(gaps), np.cumsum([contig.length for contig in contigs]))


def pieces_of(
    fasta: Path, contigs: Sequence[Contig], report: Callable[[int, int], None], overlap: int = 0
) -> Iterator[tuple[int, Array]]:
    """The letters that are indexed, in pieces, each with its offset in the file.

    They are read, not mapped: mapped pages would count as this process's memory.
    """
    done, pieces = 0, -(-sum(contig.length for contig in contigs) // PIECE)
    report(0, pieces)
    with fasta.open("rb") as file:
        for contig in contigs:
            for first in range(0, contig.length, PIECE):
                file.seek(contig.offset + first)
                size = min(PIECE + overlap, contig.length - first)
                letters = np.frombuffer(bytearray(file.read(size)), np.uint8)
                for start, end in human.copies_of_x(contig.length):
                    letters[max(start - first, 0) : max(end - first, 0)] = ord("N")
                yield contig.offset + first, letters
                if done // PIECE < (done := done + min(size, PIECE)) // PIECE < pieces:
                    report(done // PIECE, pieces)
    report(pieces, pieces)


def _joined(edges: Array, contig_ends: Array) -> Array:
    """Join the gaps that pieces have cut. As minibwa does, list none that ends a contig."""
    starts, ends = edges.reshape(-1, 2).T
    is_cut = np.zeros(len(starts), bool)
    is_cut[:-1] = (ends[:-1] == starts[1:]) & ~np.isin(ends[:-1], contig_ends)
    gaps = np.column_stack([starts[~np.roll(is_cut, 1)], ends[~is_cut]])
    return gaps[~np.isin(gaps[:, 1], contig_ends)]


@kernel
def _pack(text: Text, first: int, letters: Array, drawn: int) -> int:
    """Enter bases on both strands. Return how many random ones have been drawn so far."""
    for index in range(len(letters)):
        code = np.uint64(BASE_CODES[letters[index]])
        if code == OTHER_BASE:
            drawn += 1
            code = _splitmix64(drawn) & np.uint64(3)
        _put(text.words, first + index, code)
        _put(text.words, text.length - 1 - first - index, code ^ np.uint64(3))
    return drawn


@helper
def _put(words: Array, pos: int, code: np.uint64) -> None:
    words[np.uint64(pos >> 5)] |= code << np.uint64(62 - 2 * (pos & 31))


@helper
def _splitmix64(draw: int) -> np.uint64:
    """That number of Vigna's generator, counting from 1."""
    mixed = np.uint64(SEED) + np.uint64(draw) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return mixed ^ mixed >> np.uint64(31)


@helper
def word_at(words: Array, pos: int) -> np.uint64:
    """The 32 bases from a position."""
    index, shift, one = np.uint64(pos >> 5), np.uint64(2 * (pos & 31)), np.uint64(1)
    return words[index] << shift | words[index + one] >> one >> (np.uint64(63) - shift)


@helper
def base_at(words: Array, pos: int) -> int:
    return int(np.int64(words[np.uint64(pos >> 5)] >> np.uint64(62 - 2 * (pos & 31))) & 3)
