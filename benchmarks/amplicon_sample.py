"""Tiled amplicons of a random contig, with variants under their primers, beside them and inside."""

import itertools
import random
from typing import NamedTuple

import numpy as np
from sweep_sample import ADAPTERS, COMPLEMENT, changed, dna, write_fastq
from sweep_score import Edit

UNDER, BESIDE, INSIDE = "SNP under a primer", "indel beside a primer", "variant inside"
MARGIN = 300


class Setup(NamedTuple):
    library: str = "paired"  # or single, trimmed, or tagmented
    ploidy: int = 2
    size: int = 280
    read_length: int = 150
    depths: tuple[int, int] = (100, 100)  # molecules of the amplicons of either pool


class Amplicon(NamedTuple):
    start: int
    insert_start: int
    insert_end: int
    end: int


class Tiling(NamedTuple):
    reference: str
    amplicons: list[Amplicon]
    copies: list[list[Edit]]
    kinds: dict[Edit, str]

    def spelled(self, copy, start, end):
        """One copy's bases for a stretch of the reference."""
        pieces, done = [], start
        for edit in self.copies[copy]:
            if start <= edit.start and edit.end <= end:
                pieces += [self.reference[done : edit.start], edit.bases]
                done = edit.end
        return "".join(pieces) + self.reference[done:end]

    @property
    def at_risk(self):
        """The inserts with no heterozygous variant, beside a primer with one under it.

        No read shows that they were made from both copies, though here they always are.
        """
        mixed = [e.start for e in self.kinds if not all(e in copy for copy in self.copies)]
        return [
            range(first, last)
            for start, first, last, end in self.amplicons
            if any(start <= at < end for at in mixed)
            and not any(first <= at < last for at in mixed)
        ]


def tile(rng, setup, count):
    """At each overlap, one primer has a SNP under it, and every third other an indel beside it."""
    amplicons, start = [], MARGIN
    for _ in range(count):
        end = start + setup.size + rng.randint(-10, 10)
        amplicons.append(
            Amplicon(start, start + rng.randint(20, 30), end - rng.randint(20, 30), end)
        )
        start = end - rng.randint(80, 95)
    reference, kinds = dna(rng, end + MARGIN), {}

    def snp(at):
        return Edit(at, at + 1, changed(rng, reference[at]))

    def indel(at, is_before=False):
        length = rng.choice([1, 2, 3, 6, 9])
        at_end = Edit(at - length, at, "") if is_before else Edit(at, at + length, "")
        return rng.choice([at_end, Edit(at, at, dna(rng, length))])

    for number, (one, other) in enumerate(itertools.pairwise(amplicons)):
        is_left, distance = rng.random() < 0.5, rng.randint(0, 4)
        primer = other[:2] if is_left else one[2:]
        kinds[snp(rng.randrange(*primer))] = UNDER
        if number % 3 == 0:
            at = one.insert_end - distance if is_left else other.insert_start + distance
            kinds[indel(at, is_before=is_left)] = BESIDE
        if setup.size >= 250:
            kinds[rng.choice([snp, indel])(one.start + rng.randint(105, 115))] = INSIDE
    copies = [[] for _ in range(setup.ploidy)]
    for edit in sorted(kinds):
        for copy in rng.sample(copies, rng.randint(1, setup.ploidy)):
            copy.append(edit)
    return Tiling(reference, amplicons, copies, kinds)


def molecules(rng, setup, tiling, dropped=()):
    """The primers are the reference's, whatever the sample has under them."""
    for number, (start, first, last, end) in enumerate(tiling.amplicons):
        primers = tiling.reference[start:first], tiling.reference[last:end]
        for _ in range(0 if number in dropped else setup.depths[number % 2]):
            insert = tiling.spelled(rng.randrange(setup.ploidy), first, last)
            whole = insert if setup.library == "trimmed" else insert.join(primers)
            cuts = rng.sample(range(len(whole)), 3) if setup.library == "tagmented" else []
            cuts = [0, *sorted(cuts), len(whole)]
            pieces = (whole[a:b] for a, b in itertools.pairwise(cuts))
            yield from (piece for piece in pieces if len(piece) >= 50)


def simulate(folder, setup, count, seed, dropped=()):
    """Write ref.fa, primers.bed, 1.fq and 2.fq."""
    rng = random.Random(f"{seed} {tuple(setup)}")
    tiling = tile(rng, setup, count)
    (folder / "ref.fa").write_text(f">c\n{tiling.reference}\n")
    rows = (
        f"c\t{start}\t{end}\tscheme_{number}_{side}\t{2 - number % 2}\t{strand}\n"
        for number, one in enumerate(tiling.amplicons, 1)
        for (start, end), side, strand in ((one[:2], "LEFT", "+"), (one[2:], "RIGHT", "-"))
    )
    (folder / "primers.bed").write_text("".join(rows))
    write_reads(folder, rng, molecules(rng, setup, tiling, dropped), setup.read_length)
    return tiling


def write_reads(folder, rng, fragments, read_length):
    """Read each fragment either way round."""
    pairs = [rng.sample([one, one.translate(COMPLEMENT)[::-1]], 2) for one in fragments]
    errors = np.random.default_rng(rng.getrandbits(64))
    for name, strands, adapter in zip(
        ("1.fq", "2.fq"), zip(*pairs, strict=True), ADAPTERS, strict=True
    ):
        write_fastq(folder / name, strands, adapter, read_length, errors)
