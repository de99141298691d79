"""Reads whose number, strand and quality at a site are chosen, as alignments or as FASTQ."""

import itertools

import numpy as np

import gpfdask as gpf
from gpfdask.reads.genome import COMPLEMENT
from gpfdask.workflows import simulation
from tests.caller.people import records

SITE = 300
FORWARD, REVERSE = 0, 16


def changed(bases, *positions):
    """With a transition at each position."""
    letters = bytearray(bases)
    for position in positions or [SITE]:
        letters[position] = b"GTAC"[b"ACGT".index(letters[position])]
    return bytes(letters)


def reads(contig, bases, count, strands=(FORWARD, REVERSE), quality=37, mapq=60):
    """Fields of SAM for single reads of 100 bases over SITE, which has the `quality`."""
    rows = []
    for number, flag in zip(range(count), itertools.cycle(strands)):
        start = SITE - 85 + number * 11 % 71
        qual = bytearray(b"F" * 100)
        qual[SITE - start] = 33 + quality
        seq = bases[start : start + 100].decode()
        rows.append([flag, contig, start + 1, mapq, "100M", "*", 0, 0, seq, qual.decode()])
    return rows


def write_sam(folder, contigs, rows, name="person"):
    """The reference and a SAM file. A row may start with its read's name."""
    if not (folder / "ref.fa").exists():
        simulation.write_fasta(folder / "ref.fa", contigs)
    lines = [f"@SQ\tSN:{contig}\tLN:{len(bases)}" for contig, bases in contigs.items()]
    lines.append(f"@RG\tID:a\tSM:{name}")
    for number, row in enumerate(rows):
        lines.append("\t".join(map(str, [f"r{number}", *row, "RG:Z:a"][-12:])))
    (folder / f"{name}.sam").write_text("\n".join([*lines, ""]))
    return folder / "ref.fa", folder / f"{name}.sam"


def call_rows(client, folder, contigs, rows, **settings):
    """The records, by contig and position from 0."""
    gpf.call(*write_sam(folder, contigs, rows), folder / "calls.vcf", **settings).run(client)
    return records(folder / "calls.vcf")


def write_fragments(folder, contigs, fragments, either_way=True):
    """The reference, and pairs of up to 150 bases with one error in 500."""
    rng, paths = np.random.default_rng(0), [folder / "1.fq", folder / "2.fq"]
    with paths[0].open("wb") as first, paths[1].open("wb") as second:
        for number, fragment in enumerate(fragments):
            ends = [fragment, COMPLEMENT[np.frombuffer(fragment, np.uint8)][::-1].tobytes()]
            if either_way and rng.random() < 0.5:
                ends.reverse()
            for fastq, end in zip((first, second), ends, strict=True):
                seq, qual = end[:150], rng.integers(33, 41, len(end[:150]), np.uint8)
                if len(errors := np.flatnonzero(rng.random(len(seq)) < 0.002)):
                    seq, qual[errors] = changed(seq, *errors), 14
                fastq.write(b"@r%d\n%s\n+\n%s\n" % (number, seq, (qual + 33).tobytes()))
    return simulation.write_fasta(folder / "ref.fa", contigs), *paths


def outcome(record, sample=0):
    """The genotype and FILTER."""
    return record.samples[sample]["GT"], ";".join(record.filter)
