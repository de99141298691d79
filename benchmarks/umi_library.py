"""Simulates a deep library with UMIs, and with rare alleles in its molecules.

Each strand of a molecule is damaged by itself, and copied by PCR along a tree, so that an early
error is in many of its reads. Families vary in size, and a strand may get no read. UMIs are misread
like any other bases.
"""

from typing import NamedTuple

import numpy as np

from gpfdask.formats.fastq import to_text
from gpfdask.reads.ragged import Ragged

LETTERS = np.frombuffer(b"ACGT", np.uint8)
A, C, G, T = range(4)
READ, WIDEST, MEAN_LENGTH = 150, 320, 200
DUPLEX_STRUCTURE, HALF, SPACER, SINGLE = "5M2S+T", 5, 2, 10

DAMAGE = {(C, T): 2e-4, (G, T): 1e-4}  # deamination and oxidation, for each such base of a strand
EARLY_CYCLES, EARLY_ERROR, LATE_ERROR = 3, 1e-5, 1e-4  # of PCR: for a cycle, and for all the rest
SLIP, LEAST_RUN = 2e-3, 5  # the chance that a copy has lost a base of such a homopolymer
QUALITIES, SHARES = np.array([37, 25, 11]), [0.92, 0.06, 0.02]
BATCH = 10_000  # molecules


class Allele(NamedTuple):
    pos: int  # from 0
    ref: str
    alt: str


def plant(rng, bases, spacing=100):
    """Mostly SNVs. Every fifth is an insertion or a deletion, which cannot be moved left."""
    alleles = []
    for number, pos in enumerate(range(WIDEST, len(bases) - WIDEST, spacing)):
        ref, length = bases[pos], int(rng.integers(1, 7))
        other = rng.choice([letter for letter in "ACGT" if letter != ref])
        if number % 10 == 4:
            alleles.append(
                Allele(pos, ref, ref + "".join(rng.choice(list("ACGT"), length)) + other)
            )
        elif number % 10 == 9 and bases[pos + length] != ref:
            alleles.append(Allele(pos, bases[pos : pos + length + 1], ref))
        else:
            alleles.append(Allele(pos, ref, str(other)))
    return alleles


def write_library(rng, paths, bases, alleles, depth, fraction, is_duplex, copies=3.0):
    """Write FASTQ with `depth` molecules over each base, and `copies` pairs of each on average.

    A duplex has its UMIs in the bases, and a simplex in the names. A name begins with the number
    of its molecule. Return how many molecules there are.
    """
    changed = (bases[:pos] + alt + bases[pos + len(ref) :] for pos, ref, alt in alleles)
    width = len(bases) + WIDEST
    texts = [text.ljust(width, "A")[:width].encode() for text in (bases, *changed)]
    haplotypes = LETTERS.searchsorted(np.frombuffer(b"".join(texts), np.uint8)).astype(np.uint8)
    haplotypes, total = haplotypes.reshape(-1, width), depth * (len(bases) - WIDEST) // MEAN_LENGTH
    with paths[0].open("wb") as first, paths[1].open("wb") as second:
        for done in range(0, total, BATCH):
            count = min(BATCH, total - done)
            molecules, lengths = _molecules(rng, haplotypes, alleles, count, fraction)
            strands, sizes = _strands(rng, molecules, lengths, is_duplex, copies)
            names, *mates = _pairs(rng, strands, np.tile(lengths, 2), sizes, is_duplex, done)
            for file, (seq, qual) in zip((first, second), mates, strict=True):
                file.write(to_text(names, _ragged(LETTERS[seq]), _ragged(qual)))
    return total


def _molecules(rng, haplotypes, alleles, count, fraction):
    starts = rng.integers(0, haplotypes.shape[1] - 2 * WIDEST, count)
    lengths = rng.normal(MEAN_LENGTH, 30, count).clip(READ, 2 * READ - 20).astype(int)
    carried = np.zeros(count, int)
    for number, allele in enumerate(alleles, 1):
        covers = (starts <= allele.pos) & (allele.pos < starts + lengths)
        carried[covers & (rng.random(count) < fraction)] = number
    return haplotypes[carried[:, None], starts[:, None] + np.arange(WIDEST)], lengths


def _strands(rng, molecules, lengths, is_duplex, copies):
    """The top strands and then the bottom ones, with the number of pairs that each gets."""
    strands, count = np.vstack([molecules, _turned(molecules, lengths)]), len(molecules)
    for (base, damaged), rate in DAMAGE.items():
        hits = _hits(rng, strands, rate)
        strands.flat[hits[strands.flat[hits] == base]] = damaged
    sizes = 1 + rng.negative_binomial(2, 2 / (1 + copies), count)
    on_top = rng.binomial(sizes, rng.beta(4, 4, count) if is_duplex else rng.integers(0, 2, count))
    return strands, np.r_[on_top, sizes - on_top]


def _pairs(rng, strands, lengths, sizes, is_duplex, before):
    strand, count = np.repeat(np.arange(len(sizes)), sizes), len(sizes) // 2
    copies, parent = strands, strand
    for _ in range(EARLY_CYCLES):
        nodes, parent = np.unique(2 * parent + rng.integers(0, 2, len(parent)), return_inverse=True)
        copies = _mutated(rng, copies[nodes // 2], EARLY_ERROR)
    copies, lengths = _mutated(rng, copies[parent], LATE_ERROR), lengths[strand]
    _slip(rng, copies, lengths)

    ends, suffixes = [copies[:, :READ], _turned(copies, lengths)[:, :READ]], [""] * len(strand)
    if is_duplex:
        tags = rng.integers(0, 4, (2 * count, HALF + SPACER), np.uint8)
        tags[:, HALF:] = T
        own = tags[strand], tags[(strand + count) % (2 * count)]
        ends = [np.hstack(parts)[:, :READ] for parts in zip(own, ends, strict=True)]
    else:
        umis, _ = _sequenced(rng, rng.integers(0, 4, (count, SINGLE), np.uint8)[strand % count])
        suffixes = [f":{umi.tobytes().decode()}" for umi in LETTERS[umis]]
    numbers = enumerate(zip((before + strand % count).tolist(), suffixes, strict=True))
    names = [f"{molecule}:1:FC:1:1101:{row}:1{suffix}" for row, (molecule, suffix) in numbers]
    return Ragged.of(names), *(_sequenced(rng, end) for end in ends)


def _slip(rng, copies, lengths):
    windows = np.lib.stride_tricks.sliding_window_view
    rows = np.flatnonzero(rng.random(len(copies)) < SLIP)
    for row in rows:
        runs = np.flatnonzero(np.ptp(windows(copies[row, : lengths[row]], LEAST_RUN), axis=1) == 0)
        if len(runs):
            at = rng.choice(runs)
            copies[row, at:-1], lengths[row] = copies[row, at + 1 :], lengths[row] - 1


def _sequenced(rng, bases):
    qual = rng.choice(QUALITIES.astype(np.uint8), bases.shape, p=SHARES)
    is_wrong = rng.random(bases.shape, np.float32) < (10 ** (-np.arange(40) / 10))[qual]
    return (bases + is_wrong * rng.integers(1, 4, bases.shape, np.uint8)) % 4, qual


def _mutated(rng, bases, rate):
    """Two thirds of a polymerase's errors are transitions."""
    hits = _hits(rng, bases, rate)
    bases.flat[hits] = (bases.flat[hits] + rng.choice([2, 2, 2, 2, 1, 3], len(hits))) % 4
    return bases


def _hits(rng, bases, rate):
    return rng.integers(0, bases.size, rng.poisson(bases.size * rate))


def _turned(bases, lengths):
    """The reverse complement of the first so many bases of each row."""
    return 3 - np.take_along_axis(bases, lengths[:, None] - 1 - np.arange(WIDEST), axis=1)


def _ragged(rows):
    return Ragged(np.ascontiguousarray(rows).ravel(), np.arange(len(rows) + 1) * rows.shape[1])
