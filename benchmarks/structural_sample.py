"""A person with structural variants in real sequence: ref.fa, the reads, and two files of truth.

truth.vcf has the structural variants, and small.vcf the SNPs and indels that lie among them.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pysam
from structural_events import GENOTYPES, Planter, Reference, junctions, to_records, write_vcf
from structural_repeats import reverse_complement
from xopen import xopen

from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS
from gpfdask.workflows.simulation import write_fasta

CONTIG_LENGTH, FEWEST_CONTIGS = 5_000_000, 3
VARIANT_SPACING, INDELS, LONGEST_INDEL = 850, 0.12, 30
DUPLICATES, CHIMERAS = 0.05, 0.003
LONGEST_FRAGMENT = 1400  # so that none reaches from one event to another
BATCH, QUALITY_PROFILES = 100_000, 50_000
DIGITS = 9


class Library(NamedTuple):
    depth: float
    read_length: int
    insert_size: int


class Edit(NamedTuple):
    start: int
    end: int
    added: bytes
    copies: int  # a bit for each haplotype


class Piece(NamedTuple):
    """A stretch of a haplotype. The flanks of a junction repeat other pieces."""

    bases: bytes
    is_junction: bool = False


def simulate(folder, fasta, size, count, library, seed):
    rng, reference = np.random.default_rng(seed), cut_reference(fasta, size)
    events = Planter(reference, rng).plant(count)
    edits = list(small_variants(rng, reference, events))
    bases, edges = reference
    contigs = {reference.locate(b)[0]: bases[a:b] for a, b in itertools.pairwise(edges)}
    pysam.faidx(str(write_fasta(folder / "ref.fa", contigs)))
    pieces = [piece for copy in (1, 2) for piece in haplotype(reference, events, edits, copy)]
    write_reads(folder, pieces, library, rng)
    write_vcf(folder / "small.vcf", reference, small_records(edits, events, bases))
    write_vcf(folder / "truth.vcf", reference, to_records(events, reference))


def cut_reference(fasta, size):
    """The file's first `size` bases of A, C, G and T, as contigs of equal length."""
    bases, others = b"", bytes(set(range(256)) - set(b"ACGT"))
    with pysam.FastxFile(str(fasta)) as contigs:
        for contig in contigs:
            bases += contig.sequence.upper().encode().translate(None, others)
            if len(bases) >= size:
                count = max(size // CONTIG_LENGTH, FEWEST_CONTIGS)
                return Reference(bases[:size], [size * n // count for n in range(count + 1)])
    raise SystemExit(f"{fasta} has only {len(bases):,} bases")


def small_variants(rng, reference, events):
    """None lies across a breakpoint."""
    bases, count = reference.bases, len(reference.bases) // VARIANT_SPACING
    starts = np.sort(rng.integers(0, len(bases), count))
    cuts = np.sort([*reference.edges, *(cut for e in events for cut in (e.start, e.end))])
    is_clear = np.searchsorted(cuts, starts - 2) == np.searchsorted(
        cuts, starts + LONGEST_INDEL + 1
    )
    for start in starts[
        is_clear & (np.diff(starts, append=len(bases)) > LONGEST_INDEL + 1)
    ].tolist():
        kind, size, copies = rng.random(), min(rng.zipf(1.8), LONGEST_INDEL), rng.integers(1, 4)
        if kind < INDELS / 2:
            yield Edit(start, start + size, b"", copies)
        elif kind < INDELS:
            yield Edit(start, start, BASE_LETTERS[rng.integers(0, 4, size)].tobytes(), copies)
        else:
            other = BASE_CODES[bases[start]] ^ (2 if rng.random() < 2 / 3 else 1 + 2 * (start % 2))
            yield Edit(start, start + 1, bytes([BASE_LETTERS[other]]), copies)


def small_records(edits, events, bases):
    """In a heterozygous deletion they are haploid."""
    deletions = [event for event in events if event.kind == "DEL"]
    starts = np.array([deletion.start for deletion in deletions])
    for start, end, added, copies in edits:
        before = deletions[np.searchsorted(starts, start) - 1]
        lost = before.copies * (before.start < start < before.end)
        if copies & ~lost:
            first = start - (end - start != len(added))
            ref, alt = bases[first:end].decode(), (bases[first:start] + added).decode()
            yield first + 1, ".", ref, alt, ".", "1" if lost else GENOTYPES[copies]


def haplotype(reference, events, edits, copy):
    """Its pieces: the stretches between translocations, and the junctions of those."""
    spell = _speller(reference.bases, [edit for edit in edits if edit.copies & copy])
    events = [event for event in events if event.copies & copy]
    cuts = list(reference.edges)
    for event in (event for event in events if event.kind == "BND"):
        cuts += [event.start, event.end]
        for one, other in junctions(event):
            after = reverse_complement(_flank(spell, *other))
            yield Piece(_flank(spell, *one) + event.added + after, is_junction=True)
    for at, last in itertools.pairwise(sorted(cuts)):
        parts = []
        for kind, start, end, _, added, *_ in events:
            if kind != "BND" and at < start < last:
                inside = spell(start, end)
                changed = {
                    "DUP": inside + added + inside,
                    "INV": added + reverse_complement(inside),
                }
                parts += [spell(at, start), changed.get(kind, added)]
                at = end
        yield Piece(b"".join([*parts, spell(at, last)]))


def _speller(bases, edits):
    """Gives any stretch of the reference with a haplotype's small variants."""
    starts = [edit.start for edit in edits]
    kept = zip([0, *(edit.end for edit in edits)], [*starts, len(bases)], strict=True)
    added = [*(edit.added for edit in edits), b""]
    edited = b"".join(bases[a:b] + own for (a, b), own in zip(kept, added, strict=True))
    growth = np.cumsum([0, *(len(edit.added) - edit.end + edit.start for edit in edits)])
    starts = np.array(starts)
    return lambda *span: edited[slice(*(span + growth[np.searchsorted(starts, span)]))]


def _flank(spell, cut, keeps_left):
    """The bases that lead up to a cut, from one of its sides."""
    if keeps_left:
        return spell(cut - LONGEST_FRAGMENT, cut)[-LONGEST_FRAGMENT + 100 :]
    return reverse_complement(spell(cut, cut + LONGEST_FRAGMENT)[: LONGEST_FRAGMENT - 100])


def fragments(rng, pieces, library):
    """Rows of: start in the joined pieces, size, and strand. Sizes have a longer right tail."""
    length, origin, tables = library.read_length, 0, []
    for bases, is_junction in pieces:
        count = rng.poisson(len(bases) * library.depth / (4 * length * (1 + DUPLICATES)))
        start = rng.integers(0, len(bases), count)
        size = rng.gamma(28, library.insert_size / 28, count).astype(np.int64)
        end = start + (size := size.clip(length, LONGEST_FRAGMENT))
        flank = LONGEST_FRAGMENT - 100
        is_own = (start < len(bases) - flank) & (end > flank) if is_junction else True
        table = np.column_stack([origin + start, size, rng.integers(0, 2, count)])
        tables.append(table[is_own & (end <= len(bases))])
        origin += len(bases)
    table = np.vstack(tables)
    return rng.permutation(np.vstack([table, table[:: round(1 / DUPLICATES)]]))


def write_reads(folder, pieces, library, rng):
    table, length = fragments(rng, pieces, library), library.read_length
    joined = b"".join(piece.bases for piece in pieces) + b"A" * LONGEST_FRAGMENT
    codes = BASE_CODES[np.frombuffer(joined, np.uint8)]
    windows = np.lib.stride_tricks.sliding_window_view(codes, length)
    qualities, errors = _profiles(rng, length)
    paths = folder / "reads_1.fq.gz", folder / "reads_2.fq.gz"
    with xopen(paths[0], "wb", 1, threads=0) as one, xopen(paths[1], "wb", 1, threads=0) as other:
        for first in range(0, len(table), BATCH):
            pairs = _with_chimeras(rng, windows, table[first : first + BATCH])
            for file, reads in zip((one, other), pairs, strict=True):
                profiles = rng.integers(QUALITY_PROFILES, size=len(reads))
                file.write(_fastq(first, reads ^ errors[profiles], qualities[profiles]).data)


def _ends(windows, start, size, is_reverse):
    forward, backward = windows[start], 3 - windows[start + size - windows.shape[1], ::-1]
    is_reverse = is_reverse[:, None] > 0
    return np.where(is_reverse, backward, forward), np.where(is_reverse, forward, backward)


def _with_chimeras(rng, windows, table):
    """From some point on, a chimera is another fragment."""
    first, second = _ends(windows, *table.T)
    rows = np.flatnonzero(rng.random(len(table)) < CHIMERAS)
    size, others = table[rows, 1], table[rng.integers(len(table), size=len(rows))]
    foreign = _ends(windows, others[:, 0], size, others[:, 2])
    cut, cycles = rng.integers(1, size)[:, None], np.arange(windows.shape[1])
    first[rows] = np.where(cycles < cut, first[rows], foreign[0])
    second[rows] = np.where(size[:, None] - cycles <= cut, second[rows], foreign[1])
    return first, second


def _profiles(rng, length):
    """Reads' qualities, worse in some and toward the end, and the errors that they promise."""
    poor = rng.gamma(1.5, 1 / 1.5, (QUALITY_PROFILES, 1)) * np.linspace(0.01, 0.05, length)
    draws = rng.random(poor.shape, np.float32)
    qualities = np.where(draws < poor, 11, np.where(draws < 2.5 * poor, 25, 37)).astype(np.uint8)
    is_wrong = rng.random(poor.shape, np.float32) < (10 ** (np.arange(38) / -10))[qualities]
    return qualities + 33, is_wrong * rng.integers(1, 4, poor.shape, np.uint8)


def _fastq(first, codes, qualities):
    count, length = codes.shape
    template = b"@r" + b"0" * DIGITS + b"\n" + b"N" * length + b"\n+\n" + b"!" * length + b"\n"
    text = np.tile(np.frombuffer(template, np.uint8), (count, 1))
    digits = (first + np.arange(count))[:, None] // 10 ** np.arange(DIGITS)[::-1] % 10
    text[:, 2 : 2 + DIGITS] += digits.astype(np.uint8)
    letters = codes.tobytes().translate(b"ACGT" * 64)
    text[:, DIGITS + 3 :][:, :length] = np.frombuffer(letters, np.uint8).reshape(codes.shape)
    text[:, -length - 1 : -1] = qualities
    return text.ravel()
