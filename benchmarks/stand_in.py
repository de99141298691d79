"""A stand-in for GRCh37: its chromosomes' names and lengths, with real bases where we have them.

Those are 20, 21 and the first 70 Mb of X. The rest is made up, but has what makes a human genome
hard to index and to align to: interspersed repeats, which are mutated copies of the real
chromosomes' own; segmental duplications; satellite arrays; gaps; and Y's copies of X.
"""

import gzip
from itertools import chain

import numba
import numpy as np
from common import CHROMOSOME_X, SHARED

from gpfdask.formats.human import ASSEMBLIES
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, COMPLEMENT

AUTOSOMES = """
    249250621 243199373 198022430 191154276 180915260 171115067 159138663 146364022 141213431
    135534747 135006516 133851895 115169878 107349540 102531392 90354753 81195210 78077248
    59128983 63025520 48129895 51304566
"""
GRCH37 = ASSEMBLIES[0]
LENGTHS = {str(number): int(length) for number, length in enumerate(AUTOSOMES.split(), 1)}
LENGTHS |= {"X": GRCH37.x_length, "Y": GRCH37.y_length, "MT": 16_569}
REAL = SHARED / "data/genomes/grch37_20_21.fa.gz", CHROMOSOME_X

BACKGROUND = np.repeat(BASE_LETTERS[:4], [76, 52, 52, 76])  # 41% GC, for a random byte
KMER, REPEATED_FROM = 15, 12  # a k-mer that the real chromosomes have so often is in a repeat
YOUNG = 0.02  # of the interspersed repeats are nearly unchanged
DUPLICATED = 0.05  # of the bases are in segmental duplications
GAP, TELOMERE, CENTROMERE = 0.06, 10_000, 2_000_000
EXACT = 1_500_000  # the length of a duplication, and of a satellite, with no difference at all
LINE = 60
N = ord("N")


def write_reference(path, rng):
    real = dict(chain(*(parse_fasta(gzip.decompress(file.read_bytes())) for file in REAL)))
    source = np.concatenate(list(real.values()))
    repeats = find_repeats(BASE_CODES[source])
    contigs = {}
    with path.open("wb") as fasta:
        for name, length in LENGTHS.items():
            known = real.get(name, source[:0])[:length]
            bases = made_up(rng, length, source, repeats) if len(known) < length else known
            bases[: len(known)] = known
            if name == "X":
                contigs[name] = bases
            if name == "Y":
                for (start, end), (first, last) in zip(GRCH37.y_par, GRCH37.x_par, strict=True):
                    bases[start:end] = contigs["X"][first:last]
            write_contig(fasta, name, bases)


def parse_fasta(text):
    for entry in text.split(b">")[1:]:
        title, _, lines = entry.partition(b"\n")
        bases = bytearray(lines.replace(b"\n", b"").upper())
        yield title.split()[0].decode(), np.frombuffer(bases, np.uint8)


def write_contig(fasta, name, bases):
    whole = len(bases) // LINE * LINE
    lines = np.full((whole // LINE, LINE + 1), ord("\n"), np.uint8)
    lines[:, :LINE] = bases[:whole].reshape(-1, LINE)
    last = bases[whole:].tobytes()
    fasta.writelines([f">{name}\n".encode(), lines.data, last, b"\n" * bool(last)])


@numba.njit
def find_repeats(codes):
    """Starts and ends of the stretches, of 100 bases or more, that frequent k-mers cover."""
    counts, mask, kmer = np.zeros(4**KMER, np.uint8), 4**KMER - 1, 0
    for code in codes:
        kmer = (kmer << 2 | code & 3) & mask
        counts[kmer] += counts[kmer] < 255
    stretches, start, end = [], 0, 0
    for at, code in enumerate(codes):
        kmer = (kmer << 2 | code & 3) & mask
        if code < 4 and counts[kmer] >= REPEATED_FROM:
            if at - end > 2 * KMER:
                if end - start >= 100:
                    stretches.append((start, end))
                start = at - KMER
            end = at
    return np.array(stretches)


def made_up(rng, length, source, repeats):
    bases = BACKGROUND[np.frombuffer(rng.bytes(length), np.uint8)]
    if length < 10 * CENTROMERE:
        return bases
    scatter_repeats(bases, source, repeats, rng)
    for size in rng.integers(10_000, 200_000, int(DUPLICATED * length / 105_000)):
        duplicate(bases, size, np.exp(rng.uniform(np.log(0.002), np.log(0.1))), rng)
    duplicate(bases, EXACT if length == max(LENGTHS.values()) else EXACT // 30, 0.0, rng)
    middle = length * 2 // 5
    bases[middle - CENTROMERE : middle] = alpha_satellite(rng)
    bases[middle : middle + int(GAP * length)] = N
    if length == GRCH37.y_length:
        bases[-2 * EXACT : -EXACT] = np.resize(np.frombuffer(b"GGAAT", np.uint8), EXACT)
    bases[:TELOMERE] = bases[-TELOMERE:] = N
    return bases


@numba.njit
def scatter_repeats(bases, source, repeats, rng):
    """As densely as in the source."""
    spacing = (len(source) - (repeats[:, 1] - repeats[:, 0]).sum()) / len(repeats)
    at = 0
    while True:
        start, end = repeats[int(rng.random() * len(repeats))]
        at += int(rng.exponential(spacing))
        if at + end - start > len(bases):
            return
        divergence = rng.uniform(0.003, 0.02) if rng.random() < YOUNG else rng.uniform(0.04, 0.2)
        paste(bases[at : at + end - start], source[start:end], divergence, rng)
        at += end - start


@numba.njit
def paste(target, original, divergence, rng):
    """A copy on either strand, with that share of its bases changed."""
    is_reverse = rng.random() < 0.5
    for at in range(len(target)):
        target[at] = COMPLEMENT[original[-1 - at]] if is_reverse else original[at]
    mutate(target, divergence, rng)


@numba.njit
def mutate(bases, divergence, rng):
    for _ in range(int(divergence * len(bases) + rng.random())):
        at = int(rng.random() * len(bases))
        bases[at] = BASE_LETTERS[(BASE_CODES[bases[at]] + 1 + int(3 * rng.random())) % 4]


def duplicate(bases, size, divergence, rng):
    origin, target = rng.integers(0, len(bases) - size, 2)
    paste(bases[target : target + size], bases[origin : origin + size].copy(), divergence, rng)


def alpha_satellite(rng):
    """A dozen unlike copies of a monomer that all chromosomes share, repeated almost exactly."""
    monomer = BACKGROUND[np.random.default_rng(171).integers(0, 256, 171)]
    mutate(unit := np.tile(monomer, 12), 0.15, rng)
    mutate(array := np.resize(unit, CENTROMERE), 0.005, rng)
    return array
