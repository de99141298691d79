"""A sorted BAM file like an aligner's, made by samtools from records that are drawn here."""

import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from tests.sam import random_bases

# As in the window of real reads, so that a test can take either.
CONTIG, LENGTH = "chr20w", 102_000
HEADER = f"@SQ\tSN:{CONTIG}\tLN:{LENGTH}\n@RG\tID:a\tSM:S\tLB:l\tPL:ILLUMINA\n"
PAIRS = 3000
CIGARS = {"148M": 0.8, "60M2I86M": 0.05, "90M7D58M": 0.05, "31S117M": 0.05, "99M49S": 0.05}
UNMAPPED, SPLIT, DUPLICATES = 0.01, 0.01, 0.02


class Mapped(NamedTuple):
    reference: Path
    bam: Path


def write_mapped(folder):
    """Write pairs with mismatches, indels, clips, duplicates, and split and unmapped reads."""
    rng = np.random.default_rng(0)
    genome, files = random_bases(rng, LENGTH), Mapped(folder / "ref.fa", folder / "reads.bam")
    lines = (f"{genome[at : at + 60]}\n" for at in range(0, LENGTH, 60))
    files.reference.write_text(f">{CONTIG}\n{''.join(lines)}")
    records = itertools.chain(*(_pair(rng, genome, number) for number in range(PAIRS)))
    (folder / "drawn.sam").write_text(HEADER + "".join(records))

    drawn, fixed, ordered = (f"{folder}/{name}.sam" for name in ("drawn", "fixed", "sorted"))
    pysam.fixmate("-m", "--no-PG", drawn, fixed)
    pysam.sort("--no-PG", "-o", ordered, fixed)
    pysam.calmd("-b", "--no-PG", ordered, str(files.reference), save_stdout=str(files.bam))
    return files


def _pair(rng, genome, number):
    name = f"SIM:1:CELL:1:{1101 + number % 16}:{rng.integers(20_000)}:{number}"
    start = rng.integers(LENGTH - 700)
    sides = rng.permutation([pysam.FREAD1, pysam.FREAD2])
    flag = pysam.FPAIRED | pysam.FPROPER_PAIR | pysam.FDUP * (rng.random() < DUPLICATES)
    ends = (start, sides[0]), (start + rng.integers(50, 500), sides[1] | pysam.FREVERSE)
    lost = rng.integers(1, 3) if rng.random() < UNMAPPED else 0  # of the two reads
    for end, (pos, side) in enumerate(ends):
        cigar = list(CIGARS)[np.searchsorted(np.cumsum([*CIGARS.values()]), rng.random())]
        yield _record(rng, genome, name, flag | side, pos, None if end < lost else cigar)
    if not lost and rng.random() < SPLIT:
        flag |= sides[0] | pysam.FSUPPLEMENTARY
        yield _record(rng, genome, name, flag, rng.integers(LENGTH - 50), "99H49M")


def _record(rng, genome, name, flag, pos, cigar):
    """A line of SAM without its mate's fields. A read without a CIGAR is unmapped."""
    seq, at = "", pos
    for length, kind in re.findall(r"(\d+)(\D)", cigar or "148S"):
        if kind in "MIS":
            seq += genome[at : at + int(length)] if kind == "M" else random_bases(rng, int(length))
        at += int(length) * (kind in "MD")
    if (wrong := rng.integers(4 * len(seq))) < len(seq):
        seq = seq[:wrong] + "ACGTN"[wrong % 5] + seq[wrong + 1 :]
    qual = (74 - rng.geometric(0.3, len(seq)).clip(max=39)).astype(np.uint8).tobytes().decode()
    place = (flag, CONTIG, pos + 1, 60, cigar) if cigar else (flag | pysam.FUNMAP, "*", 0, 0, "*")
    tags = f"AS:i:{at - pos}", f"XS:i:{rng.integers(40)}", "RG:Z:a"
    return "\t".join(map(str, (name, *place, "*", 0, 0, seq, qual, *tags))) + "\n"
