"""Made-up people with structural variants, and their calls."""

from typing import NamedTuple

import numpy as np
import pysam

from gpfdask.workflows import simulation

COMPLEMENTS = bytes.maketrans(b"ACGT", b"TGCA")


class Planted(NamedTuple):
    """The bases of chr1 from `start` to `end` are changed, in so many copies."""

    kind: str
    start: int
    end: int
    copies: int = 1
    added: bytes = b""

    def spelled(self, bases):
        own = bases[self.start : self.end]
        kept = {"DUP": own + self.added + own, "INV": turned(own)}
        return kept.get(self.kind, self.added)


def turned(bases):
    return bases.translate(COMPLEMENTS)[::-1]


def haplotype(bases, events, copy=0):
    for event in sorted(events, key=lambda event: -event.start):
        if event.copies > copy:
            bases = bases[: event.start] + event.spelled(bases) + bases[event.end :]
    return bases


def sequence(folder, name, molecules, depth, seed=0, **options):
    """Write reads of each molecule at a depth. Return the two FASTQ files."""
    paths = [folder / f"{name}_{side}.fq" for side in (1, 2)]
    contigs, rng = dict(enumerate(molecules)), np.random.default_rng(seed)
    simulation.write_reads(rng, paths, contigs, [], depth, **options)
    return paths


def sheet(folder, **statuses):
    rows = (f"p,{name},{status},{name}_1.fq,{name}_2.fq\n" for name, status in statuses.items())
    (path := folder / "samples.csv").write_text(
        "".join(["patient,sample,status,fastq_1,fastq_2\n", *rows])
    )
    return path


def records(path):
    with pysam.VariantFile(str(path)) as file:
        return list(file)


def passing(path):
    return [record for record in records(path) if "PASS" in record.filter]


def copies(record, sample=0):
    return record.samples[sample]["GT"].count(1)


def matches(record, event, slack=30):
    is_near = abs(record.pos - event.start) <= slack and abs(record.stop - event.end) <= slack
    return record.contig == "chr1" and record.info["SVTYPE"] == event.kind and is_near
