"""Finds a sequence's own Alu and L1 copies, and pairs of repeats that could recombine."""

import re
from typing import NamedTuple

import numpy as np

from gpfdask.reads.genome import BASE_CODES

# Pieces of the families' consensus sequences, by which young copies are recognised.
ALU_HEAD, ALU_HEAD_AT = b"CTGTAATCCCAGCACTTTGGGAGGC", 22
ALU_TAIL, ALU_LENGTHS = b"CACTCCAGCCTGGGCGACAGAGCGAGACTCCGTCTC", range(270, 300)
L1_SEED, L1_SEED_AT = b"CACATGTACCC", 29
L1_TAIL, L1_LENGTH = b"TATACATATGTAACTAACCTGCACAATGTGCACATGTACCCTAAAACTTAAAGTATAAT", 6000
LEAST_IDENTITY = 0.8
WORD, FLANK = 32, 75  # two repeats share a word, and resemble each other on both sides of it
COMPLEMENTS = bytes.maketrans(b"ACGT", b"TGCA")


class Element(NamedTuple):
    family: str
    start: int
    end: int
    bases: bytes  # from 5' to 3', without poly-A


def reverse_complement(bases):
    return bases.translate(COMPLEMENTS)[::-1]


def mobile_elements(sequence):
    found = []
    for is_reverse, strand in enumerate((sequence, reverse_complement(sequence))):
        found += [("ALU", is_reverse, strand, *span) for span in _alus(strand)]
        found += [("L1", is_reverse, strand, *span) for span in _l1_candidates(strand)]
    shared = _shared_words([strand[a:b] for family, _, strand, a, b in found if family == "L1"])
    elements = []
    for family, is_reverse, strand, start, end in found:
        if family == "L1":
            start = end - _length_of_copy(strand[start:end], shared)
        span = (len(sequence) - end, len(sequence) - start) if is_reverse else (start, end)
        if end - start >= 200:
            elements.append(Element(family, *span, strand[start:end]))
    return elements


def _identity(one, other):
    return sum(a == b for a, b in zip(one, other, strict=False)) / len(other)


def _alus(strand):
    for match in re.finditer(ALU_HEAD, strand):
        start = match.start() - ALU_HEAD_AT
        ends = (start + length for length in ALU_LENGTHS)
        score, end = max((_identity(strand[e - len(ALU_TAIL) : e], ALU_TAIL), e) for e in ends)
        if score >= LEAST_IDENTITY and start > 0:
            yield start, end


def _l1_candidates(strand):
    """What lies before the 3' end of each copy, as far as a whole one would reach."""
    for match in re.finditer(L1_SEED, strand):
        end = (start := match.start() - L1_SEED_AT - 1) + len(L1_TAIL)
        if end > L1_LENGTH and _identity(strand[start:end], L1_TAIL) >= LEAST_IDENTITY:
            yield end - L1_LENGTH, end


def _shared_words(copies):
    words = [np.unique(_words(copy)) for copy in copies]
    distinct, counts = np.unique(np.concatenate([_words(b""), *words]), return_counts=True)
    return distinct[counts > 1]


def _length_of_copy(bases, shared):
    """Most copies of L1 are cut short. One reaches as far as it resembles some other."""
    from_end = np.r_[0, len(bases) - np.flatnonzero(np.isin(_words(bases), shared))[::-1]]
    return int(from_end[np.argmax(np.diff(from_end, append=3 * L1_LENGTH) > 200)])


def _words(bases):
    """The WORD bases from each position, as a number."""
    words, width = BASE_CODES[np.frombuffer(bases, np.uint8)].astype(np.uint64), 1
    while width < WORD:
        words, width = words[:-width] << np.uint64(2 * width) | words[width:], 2 * width
    return words


def repeat_pairs(contig):
    """Rows of: the middles of a word that two nearby repeats share, and if one is inverted."""
    forward, backward = _words(contig), _words(reverse_complement(contig))[::-1]
    words = np.minimum(forward, backward)
    places = np.flatnonzero(words % np.uint64(23) == 1)
    places = places[(places > 2 * FLANK) & (places < len(words) - 2 * FLANK)]
    places = places[np.argsort(words[places], kind="stable")]
    is_pair = words[places[1:]] == words[places[:-1]]
    first, second = places[:-1][is_pair], places[1:][is_pair]
    is_inverted = forward[first] != forward[second]

    codes, around = BASE_CODES[np.frombuffer(contig, np.uint8)], np.arange(-FLANK, WORD + FLANK)
    one, other = codes[first[:, None] + around], codes[second[:, None] + around]
    other = np.where(is_inverted[:, None], 3 - other[:, ::-1], other)
    is_alike = (one == other).mean(axis=1) >= LEAST_IDENTITY
    return np.column_stack([first + WORD // 2, second + WORD // 2, is_inverted])[is_alike]
