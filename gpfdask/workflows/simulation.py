"""Small simulated genomes, people and reads, for the demo, the notebooks and the tests."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xopen import xopen

from gpfdask.formats.fastq import to_text
from gpfdask.haplotypes.events import Event, left_aligned, spell
from gpfdask.reads.genome import BASE_CODES, BASE_LETTERS, COMPLEMENT
from gpfdask.reads.ragged import Array, Ragged

__all__ = [
    "child_of",
    "random_genome",
    "random_variants",
    "write_fasta",
    "write_reads",
    "write_vcf",
]

Contigs = Mapping[str, bytes]
Rng = np.random.Generator

MARGIN = 600  # no variant lies this near a contig's end, where few reads do
FLOW_CELL = (24, 20_000, 20_000)  # tiles, and the pixels of each
ERROR_RATES = 10 ** (np.arange(42) / -10)  # by base quality


class Variant(NamedTuple):
    contig: str
    event: Event  # in positions of the contig
    genotype: tuple[int, int]

    def record(self, contigs: Contigs) -> tuple[str, int, str, str]:
        """CHROM, POS, REF and ALT."""
        event, bases = self.event, memoryview(contigs[self.contig])
        ref, alt = (spell(own, bases, event.anchor, event.end).decode() for own in ([], [event]))
        return self.contig, event.anchor + 1, ref, alt


def random_genome(rng: Rng, lengths: Mapping[str, int]) -> dict[str, bytes]:
    """Make contigs of random bases, with a short tandem repeat every thousand or so."""
    contigs = {}
    for name, length in lengths.items():
        bases = BASE_LETTERS[rng.integers(0, 4, length)]
        for start in rng.integers(0, max(length - 30, 1), length // 1000):
            bases[start : start + 24] = np.resize(bases[start : start + rng.integers(1, 4)], 24)
            bases[start + rng.integers(8, 24) : start + 24] = _bases(rng, 1)[0]
        contigs[name] = bases.tobytes()
    return contigs


def random_variants(rng: Rng, contigs: Contigs, spacing: int = 500) -> list[Variant]:
    """Make one person's variants, with a Ti/Tv of 2. One in five is an indel of up to 30 bases."""
    variants = []
    for name, bases in contigs.items():
        start = MARGIN
        while (start := start + 70 + int(rng.exponential(spacing))) < len(bases) - MARGIN:
            size = min(int(rng.zipf(1.8)), 30)
            # In the order ACGT, a transition is two steps on, and a transversion one or three.
            steps = 2 if rng.integers(1, 4) < 3 else 1 + 2 * (start % 2)
            other = bytes([BASE_LETTERS[(BASE_CODES[bases[start]] + steps) % 4]])
            kinds = (
                Event(start, start + 1, other),
                Event(start, start, _bases(rng, size)),
                Event(start, start + size, b""),
            )
            chosen = kinds[rng.choice(3, p=[0.8, 0.1, 0.1])]
            event = left_aligned(chosen, memoryview(bases), start - 30)
            variants.append(Variant(name, event, [(0, 1), (1, 0), (1, 1)][rng.integers(3)]))
    return variants


def child_of(mother: Sequence[Variant], father: Sequence[Variant]) -> list[Variant]:
    """Give a child the first copy of each parent. Both parents must list the same variants."""
    pairs = zip(mother, father, strict=True)
    return [hers._replace(genotype=(hers.genotype[0], his.genotype[0])) for hers, his in pairs]


def write_fasta(path: Path, contigs: Contigs) -> Path:
    """Write a genome as FASTA, and return the path."""
    with path.open("wb") as fasta:
        for name, bases in contigs.items():
            fasta.write(f">{name}\n".encode())
            fasta.writelines(bases[at : at + 60] + b"\n" for at in range(0, len(bases), 60))
    return path


def write_vcf(path: Path, contigs: Contigs, variants: Sequence[Variant]) -> Path:
    """Write variants with their genotypes as VCF, and return the path."""
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">']
    lines += [f"##contig=<ID={name},length={len(bases)}>" for name, bases in contigs.items()]
    lines += ["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ttruth"]
    for number, variant in enumerate(variants, 1):
        contig, pos, ref, alt = variant.record(contigs)
        genotype = "|".join(map(str, variant.genotype))
        lines.append(f"{contig}\t{pos}\tsim{number}\t{ref}\t{alt}\t.\t.\t.\tGT\t{genotype}")
    path.write_text("\n".join([*lines, ""]))
    return path


def write_reads(
    rng: Rng,
    paths: Sequence[Path],
    contigs: Contigs,
    variants: Sequence[Variant],
    depth: float = 30,
    length: int = 150,
) -> None:
    """Sequence a person into two FASTQ files, with 5% duplicates and truthful base qualities."""
    write_mixture(rng, paths, contigs, [(depth, variants)], length)


def write_mixture(
    rng: Rng,
    paths: Sequence[Path],
    contigs: Contigs,
    clones: Sequence[tuple[float, Sequence[Variant]]],
    length: int = 150,
) -> None:
    """Sequence several kinds of cells as one sample. Each has its depth and its variants."""
    ends, chromosomes = [], itertools.product(clones, contigs.items(), (0, 1))
    for (depth, variants), (name, bases), copy in chromosomes:
        events = [v.event for v in variants if v.contig == name and v.genotype[copy]]
        haplotype = np.frombuffer(spell(events, memoryview(bases), 0, len(bases)), np.uint8)
        count = round(len(bases) * depth / (4 * length))
        ends.append(_fragment_ends(rng, haplotype, count, length))
    pairs = rng.permutation(np.concatenate(ends))
    names = _illumina_names(rng, len(pairs))
    offsets = np.arange(len(pairs) + 1) * length
    for side, path in enumerate(paths):
        seq, qual = _with_errors(rng, pairs[:, side])
        with xopen(path, "wb", threads=0) as fastq:
            fastq.write(to_text(names, Ragged(seq.ravel(), offsets), Ragged(qual.ravel(), offsets)))


def _bases(rng: Rng, length: int) -> bytes:
    return BASE_LETTERS[rng.integers(0, 4, length)].tobytes()


def _illumina_names(rng: Rng, count: int) -> Ragged:
    places = rng.choice(math.prod(FLOW_CELL), count, replace=False)
    spots = np.column_stack(np.unravel_index(places, FLOW_CELL, order="F")).tolist()
    return Ragged.of([f"SIM:1:DEMO:1:{1101 + tile}:{x}:{y}" for tile, x, y in spots])


def _fragment_ends(rng: Rng, haplotype: Array, count: int, length: int) -> Array:
    sizes = np.clip(rng.normal(400, 70, count).astype(int), length, len(haplotype))
    starts = rng.integers(0, len(haplotype) - sizes + 1)
    windows = np.lib.stride_tricks.sliding_window_view(haplotype, length)
    forward, reverse = windows[starts], COMPLEMENT[windows[starts + sizes - length]][:, ::-1]
    pairs = np.stack([forward, reverse], axis=1)
    pairs = np.where(rng.random((count, 1, 1)) < 0.5, pairs, pairs[:, ::-1])
    return np.concatenate([pairs, pairs[: count // 20]])


def _with_errors(rng: Rng, seq: Array) -> tuple[Array, Array]:
    decline = np.linspace(38, 30, seq.shape[1])
    qual = np.clip(decline - rng.exponential(4, seq.shape), 2, 41).astype(np.uint8)
    wrong = np.flatnonzero(rng.random(seq.shape) < ERROR_RATES[qual])
    steps, read = rng.integers(1, 4, seq.shape).flat[wrong], seq.copy()
    read.flat[wrong] = BASE_LETTERS[(BASE_CODES[seq.flat[wrong]] + steps) % 4]
    return read, qual
