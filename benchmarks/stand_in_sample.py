"""A man's variants on the stand-in genome, a catalogue of known sites, and his reads.

The reads are pairs of 150 bases with NovaSeq's four qualities, in random order: 1x of everything,
30x of chromosome 20, and 100x of exon-sized targets on the other autosomes.
"""

import subprocess
from contextlib import contextmanager
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv
from stand_in import LENGTHS, N
from xopen import xopen

from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, COMPLEMENT
from gpfdask.reads.ragged import Ragged, concat_columns, gather, join

DEEP_CONTIG, DEEP, SHALLOW, ON_TARGET = "20", 30, 1, 100
TARGETS, TARGET_LENGTH = 50_000, 200
VARIANT_SPACING, KNOWN_SPACING, INDELS, CATALOGUED = 850, 27, 0.12, 0.95
READ, INSERT, INSERT_SD, LONGEST_INSERT, DUPLICATES = 150, 380, 70, 800, 0.05
QUALITIES = np.repeat(np.array([37, 25, 11, 2], np.uint8), [3800, 200, 94, 2])
ERROR_RATES = 10 ** (np.arange(64) / -10)
BATCH = 200_000  # pairs
AUTOSOMES = 22


class Variants(NamedTuple):
    """Each replaces `removed` bases of the genome's array, from `start`, by `added` others."""

    start: np.ndarray
    removed: np.ndarray
    added: Ragged
    copies: np.ndarray  # a bit for each haplotype

    def take(self, rows):
        return Variants._make(column.take(rows) for column in self)


def write_sample(folder, genome, rng):
    drawn = []
    with (
        vcf(folder / "truth.vcf.gz", "FORMAT", "truth") as truth,
        vcf(folder / "known.vcf.gz") as known,
    ):
        for number, name in enumerate(LENGTHS):
            own = draw_variants(rng, genome, number, VARIANT_SPACING)
            genotypes = np.array(["", "1|0", "0|1", "1|1"])[own.copies]
            write(truth, records(own, genome, number), name, "GT", genotypes)
            others = draw_variants(rng, genome, number, KNOWN_SPACING)
            listed = own.take(np.flatnonzero(rng.random(len(own.start)) < CATALOGUED))
            both = pa.concat_tables(records(v, genome, number) for v in (others, listed))
            write(known, both.sort_by("POS"), name)
            drawn.append(own)
    targets = draw_targets(rng, genome)
    write_beds(folder, genome, targets)
    variants = Variants._make(concat_columns(drawn))
    write_reads(folder, genome, variants, fragments(rng, genome, targets), rng)


def draw_variants(rng, genome, contig, spacing):
    """They never overlap, and lie outside gaps. One X and one Y make theirs homozygous."""
    count = genome.lengths[contig] // spacing
    sizes = np.minimum(rng.zipf(1.8, count), 30)
    kind = rng.choice(3, count, p=[1 - INDELS, INDELS / 2, INDELS / 2])
    removed, lengths = np.choose(kind, [1, 0, sizes]), np.choose(kind, [1, sizes, 0])
    pos = np.cumsum(np.r_[0, removed[:-1]] + 1 + rng.geometric(1 / (spacing - 2), count))
    start = genome.starts[contig] + np.minimum(pos, genome.lengths[contig] - 40)
    offsets = np.r_[0, np.cumsum(lengths)]
    other = np.repeat(BASE_CODES[genome.bases[start]], lengths) + rng.integers(1, 4, offsets[-1])
    copies = rng.integers(1, 4, count) if contig < AUTOSOMES else np.full(count, 3)
    drawn = Variants(start, removed, Ragged(BASE_LETTERS[other % 4], offsets), copies)
    is_known = (BASE_CODES[genome.bases[start - 1]] < 4) & (
        BASE_CODES[genome.bases[start + 30]] < 4
    )
    return drawn.take(np.flatnonzero(is_known & (pos < genome.lengths[contig] - 40)))


def records(variants, genome, contig):
    anchor = (variants.removed != variants.added.lengths).astype(np.int64)
    first = variants.start - anchor
    ref = gather(genome.bases, first, anchor + variants.removed)
    alt = join(gather(genome.bases, first, anchor), variants.added)
    ids = pc.binary_join_element_wise("rs", pa.array(first).cast(pa.string()), "")
    pos = first - genome.starts[contig] + 1
    return pa.table({"POS": pos, "ID": ids, "REF": ref.to_strings(), "ALT": alt.to_strings()})


@contextmanager
def vcf(path, *more_columns):
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
    lines += [f"##contig=<ID={name},length={length}>" for name, length in LENGTHS.items()]
    lines.append("\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO", *more_columns]) + "\n")
    with (
        path.open("wb") as file,
        subprocess.Popen(["bgzip", "-l1"], stdin=subprocess.PIPE, stdout=file) as bgzip,
    ):
        bgzip.stdin.write("\n".join(lines).encode())
        yield bgzip.stdin


def write(file, table, contig, *more_columns):
    columns = [contig, *table.columns, ".", ".", ".", *more_columns]
    columns = [pa.repeat(c, len(table)) if isinstance(c, str) else c for c in columns]
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(pa.table(columns, list(map(str, range(len(columns))))), file, options)


def draw_targets(rng, genome):
    """Their starts in the genome's array."""
    slots = np.concatenate(
        [
            np.arange(start + 2000, start + length - 2000, 2000)
            for name, start, length in zip(LENGTHS, genome.starts, genome.lengths, strict=True)
            if name.isdigit() and name != DEEP_CONTIG
        ]
    )
    is_clear = (genome.bases[slots - 1000] != N) & (genome.bases[slots + 1000] != N)
    return np.sort(rng.choice(slots[is_clear], TARGETS, replace=False))


def write_beds(folder, genome, targets):
    contig = np.searchsorted(genome.starts, targets, "right") - 1
    start = targets - genome.starts[contig]
    beds = {
        "targets": [np.array(list(LENGTHS))[contig], start, start + TARGET_LENGTH],
        "deep": [[DEEP_CONTIG], [0], [LENGTHS[DEEP_CONTIG]]],
        "shallow": [["21"], [0], [LENGTHS["21"]]],
    }
    for name, columns in beds.items():
        table = pd.DataFrame(dict(enumerate(columns)))
        table.to_csv(folder / f"{name}.bed", sep="\t", header=False, index=False)


def fragments(rng, genome, targets):
    """The start, size and haplotype of each, and whether it is read from its far end."""
    starts = []
    for number, name in enumerate(LENGTHS):
        depth = DEEP if name == DEEP_CONTIG else SHALLOW / (2 if name in "XY" else 1)
        count = int(depth * LENGTHS[name] / (2 * READ) / (1 + DUPLICATES))
        starts.append(genome.starts[number] + rng.integers(0, LENGTHS[name] - 1000, count))
    # Capture takes every fragment that overlaps a target.
    window = TARGET_LENGTH + INSERT
    count = int(ON_TARGET * TARGETS * window / (2 * READ) / (1 + DUPLICATES))
    starts.append(rng.choice(targets, count) + rng.integers(-INSERT, TARGET_LENGTH, count))
    start = np.concatenate(starts)
    size = rng.normal(INSERT, INSERT_SD, len(start)).clip(READ, LONGEST_INSERT).astype(np.int64)
    table = np.column_stack([start, size, *rng.integers(0, 2, (2, len(start)))])
    table = table[(genome.bases[start] != N) & (genome.bases[start + size] != N)]
    return rng.permutation(np.concatenate([table, table[:: int(1 / DUPLICATES)]]))


def write_reads(folder, genome, variants, table, rng):
    qualities = rng.choice(QUALITIES, 1 << 24)
    paths = folder / "reads_1.fq.gz", folder / "reads_2.fq.gz"
    with xopen(paths[0], "wb", 1, threads=0) as one, xopen(paths[1], "wb", 1, threads=0) as other:
        for first in range(0, len(table), BATCH):
            ends = fragment_ends(genome.bases, variants, table[first : first + BATCH])
            for file, seq in zip((one, other), ends, strict=True):
                file.write(sequenced(first, seq, qualities, rng).data)


@numba.njit
def fragment_ends(bases, variants, table):
    ends, fragment = np.empty((2, len(table), READ), np.uint8), np.empty(2000, np.uint8)
    for row, (at, size, copy, is_reverse) in enumerate(table):
        following, filled = np.searchsorted(variants.start, at), 0
        before = max(following - 1, 0)
        if variants.start[before] < at and variants.copies[before] >> copy & 1:
            at = max(at, variants.start[before] + variants.removed[before])  # not in a deletion
        while filled < size:
            if following < len(variants.start) and variants.start[following] == at:
                if variants.copies[following] >> copy & 1:
                    first, last = variants.added.offsets[following : following + 2]
                    for index in range(first, last):
                        fragment[filled] = variants.added.values[index]
                        filled += 1
                    at += variants.removed[following]
                following += 1
            fragment[filled] = bases[at]
            at, filled = at + 1, filled + 1
        for cycle in range(READ):
            ends[is_reverse, row, cycle] = fragment[cycle]
            ends[1 - is_reverse, row, cycle] = COMPLEMENT[fragment[size - 1 - cycle]]
    return ends


TITLE = np.frombuffer(b"@SIM:1:STANDIN:1:0000:00000:00000\n", np.uint8)


@numba.njit
def sequenced(first, seq, qualities, rng):
    """FASTQ records, with the errors that their qualities promise."""
    text = np.empty((len(seq), len(TITLE) + 2 * READ + 4), np.uint8)
    for row, record in enumerate(text):
        record[: len(TITLE)] = TITLE
        number = first + row
        spell(record[17:21], 1101 + number // 100_000)
        spell(record[22:27], 10_000 + number % 100_000 // 250 * 50)
        spell(record[28:33], 10_000 + number % 250 * 130)
        bases, marks = record[len(TITLE) :], record[len(TITLE) + READ + 3 :]
        at, until_error = int(rng.random() * (len(qualities) - READ)), rng.exponential()
        for cycle, quality in enumerate(qualities[at : at + READ]):
            bases[cycle], marks[cycle] = seq[row, cycle], quality + 33
            if (until_error := until_error - ERROR_RATES[quality]) < 0:
                until_error += rng.exponential()
                other = BASE_CODES[bases[cycle]] + 1 + int(3 * rng.random())
                bases[cycle] = BASE_LETTERS[other % 4]
        bases[READ] = bases[READ + 2] = marks[READ] = ord("\n")
        bases[READ + 1] = ord("+")
    return text


@numba.njit
def spell(digits, number):
    for place in range(len(digits)):
        digits[-1 - place] = ord("0") + number // 10**place % 10
