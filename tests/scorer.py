"""Scores a diploid's calls against a truth set, with none of gpfdask's code.

Nearby records are compared by the two haplotypes that they spell, so the same change in two
spellings is no error. Where those differ, left-aligned alleles and their dosage are compared one by
one. Filtered records and a gVCF's blocks are not calls.
"""

import bisect
import itertools
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pysam

CLUSTER_GAP = 40
MOST_PHASINGS = 4096


class Edit(NamedTuple):
    """Replace reference[start:end] by `bases`."""

    start: int
    end: int
    bases: str


class Call(NamedTuple):
    start: int
    end: int
    copies: tuple[Edit | None, Edit | None]
    is_truth: bool


def trimmed(start, ref, alt):
    while ref and alt and ref[-1] == alt[-1]:
        ref, alt = ref[:-1], alt[:-1]
    while ref and alt and ref[0] == alt[0]:
        start, ref, alt = start + 1, ref[1:], alt[1:]
    return Edit(start, start + len(ref), alt)


def read_calls(path, is_truth, min_qual):
    for record in pysam.VariantFile(str(path)):
        if set(record.filter) - {"PASS"} or (record.qual is not None and record.qual < min_qual):
            continue
        genotype = record.samples[0]["GT"]
        alts = [record.alleles[i].upper() if i else "" for i in (genotype * 2)[:2]]
        start, ref = record.start, record.ref.upper()
        copies = tuple(trimmed(start, ref, alt) if alt.isalpha() else None for alt in alts)
        if any(copies):
            yield record.contig, Call(start, start + len(ref), copies, is_truth)


def clusters(calls):
    cluster, reach = [], 0
    for call in sorted(calls, key=lambda call: call.start):
        if cluster and call.start > reach + CLUSTER_GAP:
            yield cluster
            cluster = []
        cluster.append(call)
        reach = max(reach, call.end)
    if cluster:
        yield cluster


def spell(sequence, start, end, edits):
    pieces, at = [], start
    for edit in sorted(filter(None, edits)):
        if edit.start < at:
            return None
        pieces += [sequence[at : edit.start], edit.bases]
        at = edit.end
    return "".join([*pieces, sequence[at:end]])


def diplotypes(sequence, start, end, calls):
    phasings = itertools.product(*({call.copies, call.copies[::-1]} for call in calls))
    spelled = (
        frozenset(spell(sequence, start, end, side) for side in zip(*phasing, strict=True))
        for phasing in itertools.islice(phasings, MOST_PHASINGS)
    )
    return {pair for pair in spelled if pair and None not in pair}


def atoms(sequence, edit):
    """Split a block substitution into SNPs, and shift a plain indel left."""
    start, end, bases = edit
    if end - start == len(bases):
        yield from (Edit(at, at + 1, b) for at, b in enumerate(bases, start) if b != sequence[at])
        return
    while start == end and start > 0 and sequence[start - 1] == bases[-1]:
        start, end, bases = start - 1, end - 1, bases[-1] + bases[:-1]
    while not bases and start > 0 and sequence[start - 1] == sequence[end - 1]:
        start, end = start - 1, end - 1
    yield Edit(start, end, bases)


def dosages(sequence, calls):
    edits = (edit for call in calls for edit in call.copies if edit)
    return Counter(atom for edit in edits for atom in atoms(sequence, edit))


def judge(sequence, cluster):
    truth = [call for call in cluster if call.is_truth]
    query = [call for call in cluster if not call.is_truth]
    span = cluster[0].start, max(call.end for call in cluster)
    expected, found = dosages(sequence, truth), dosages(sequence, query)
    spelled = (diplotypes(sequence, *span, side) for side in (truth, query))
    if expected != found and set.intersection(*spelled):
        found = expected
    yield from ((edit, "tp" if found[edit] == n else "fn") for edit, n in expected.items())
    yield from ((edit, "fp") for edit, n in found.items() if expected[edit] != n)


def read_bed(path):
    regions = defaultdict(list)
    for contig, start, end, *_ in map(str.split, Path(path).read_text().splitlines()):
        regions[contig].append((int(start), int(end)))
    return {contig: sorted(spans) for contig, spans in regions.items()}


def covers(spans, edit):
    index = bisect.bisect(spans, (edit.start, sys.maxsize)) - 1
    return index >= 0 and edit.start < spans[index][1] and edit.end <= spans[index][1]


def scores(reference, truth, confident, calls, min_qual=0):
    """Count "tp", "fp" and "fn", for "snp" and for "indel"."""
    by_contig = defaultdict(list)
    for contig, call in (*read_calls(truth, True, 0), *read_calls(calls, False, min_qual)):
        by_contig[contig].append(call)
    with pysam.FastxFile(str(reference)) as fasta:
        sequences = {contig.name: contig.sequence.upper() for contig in fasta}
    tallies = {"snp": Counter(), "indel": Counter()}
    for contig, spans in read_bed(confident).items():
        for cluster in clusters(by_contig[contig]):
            for edit, verdict in judge(sequences[contig], cluster):
                kind = "snp" if edit.end - edit.start == len(edit.bases) else "indel"
                tallies[kind][verdict] += covers(spans, edit)
    return tallies
