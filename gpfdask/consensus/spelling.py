"""Spells out one sample's sequence, for a part of the genome."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gpfdask.caller.rearrangements import LONG_ALLELE
from gpfdask.caller.reference_model import EXPLAINED
from gpfdask.caller.sites import SURE
from gpfdask.caller.spans import chosen, union, without
from gpfdask.cleaner.primers.ends import aligned_rows
from gpfdask.consensus.changes import Change
from gpfdask.reads import cigar
from gpfdask.reads.genome import Spans, coordinate
from gpfdask.reads.ragged import Array
from gpfdask.reads.schema import Reads
from gpfdask.variants import genotypes, schema

UNKNOWN, ABSENT = ord("N"), ord("-")
NEAR_INDEL = 10  # bases


def sure_reference(gvcf: pa.Table, changes: Sequence[Change]) -> Spans:
    """Where a sample's gVCF has the reference's bases with a sure GQ, and nothing else.

    Beside a long deletion any block will do, since the deletion explains the clips that it doubts.
    """
    genotype, quality = (schema.of_samples(gvcf, key, np.array([0])) for key in ("GT", "GQ"))
    is_sure = genotypes.to_alleles(genotype.cast(pa.string())).max(axis=1) == 0
    is_sure &= quality.cast(pa.int32()).fill_null(0).to_numpy() >= SURE
    contig, start = (gvcf[name].to_numpy().astype(np.int64) for name in ("contig", "pos"))
    spans = Spans(contig, start, schema.ends(gvcf))
    sure = without(chosen(spans, is_sure).merged(), chosen(spans, ~is_sure).merged())
    flanks = [
        (contig, max(start - EXPLAINED, 0), end + EXPLAINED)
        for contig, start, end, bases, _ in changes
        if bases is not None and end - start - len(bases) >= LONG_ALLELE
    ]
    blocks = chosen(spans, gvcf["INFO/END"].is_valid().to_numpy()).merged()
    explained = Spans(*np.array(flanks, np.int64).reshape(-1, 3).T).merged()
    return union(sure, blocks.intersection(explained))


def deep_enough(reads: Reads, least_depth: float) -> Spans:
    """Where so many alignments lie, with the bases that they have lost by a deletion."""
    rows = aligned_rows(reads)
    rows = rows[reads.mapq[rows] > 0]
    starts = coordinate(reads.contig[rows], reads.pos[rows])
    ends = np.sort(starts + cigar.reference_lengths(reads.cigar)[rows])
    starts = np.sort(starts)[math.ceil(least_depth) - 1 :]
    ends = ends[: len(starts)]
    contig = starts >> 32
    return Spans(contig, starts - (contig << 32), ends - (contig << 32)).merged()


def spelled(reference: Array, first: int, known: Spans, changes: Sequence[Change]) -> Array:
    """The letters that stand for some `reference` bases, which start at the position `first`.

    They are N, except where the reference is `known` to hold, or a change says otherwise. An
    insertion goes with the base before it.
    """
    letters, places, inserted = _changed(reference, first, known, changes)
    letters = np.insert(letters, np.array(places, np.int64), np.frombuffer(inserted, np.uint8))
    return letters[letters != ABSENT]


def aligned(reference: Array, first: int, known: Spans, changes: Sequence[Change]) -> Array:
    """As `spelled`, but with one letter for each base of the reference: "-" if it is deleted.

    Insertions are left out. The bases near an indel are N, since another sample's caller may write
    the same sequence with a gap elsewhere, or with SNPs instead. So is a contested change, whose
    reads may be those of a plasmid with many copies of a like gene.
    """
    letters, _, _ = _changed(reference, first, known, changes)
    for _, start, end, bases, is_contested in changes:
        margin = NEAR_INDEL * (bases is not None and len(bases) != end - start)
        if margin or is_contested:
            near = letters[max(start - margin - first, 0) : max(end + margin - first, 0)]
            near[near != ABSENT] = UNKNOWN
    return letters


def _changed(
    reference: Array, first: int, known: Spans, changes: Sequence[Change]
) -> tuple[Array, list[int], bytes]:
    """A letter for each base of the reference; and the places and letters of what is inserted."""
    letters = np.full(len(reference), UNKNOWN, np.uint8)
    for start, end in (np.column_stack(known[1:]) - first).clip(0).tolist():
        letters[start:end] = reference[start:end]
    places, inserted = [], b""
    for _, start, end, bases, _ in sorted(changes, key=_precedence):
        start, end = start - first, end - first
        own = letters[max(start, 0) : max(end, 0)]
        if bases is None:
            own[:] = UNKNOWN
            continue
        new, extra = bases.encode()[: end - start], bases.encode()[end - start :]
        if len(new) < end - start:
            own[max(len(new) + min(start, 0), 0) :] = ABSENT
        for at, letter in enumerate(new, start):
            # A record of the reference's bases does not undo one that lies under it.
            if 0 <= at < len(letters) and letters[at] in (UNKNOWN, reference[at]):
                letters[at] = letter
        if 0 < end <= len(letters):
            places += [end] * len(extra)
            inserted += extra
    return letters, places, inserted


def _precedence(change: Change) -> int:
    """Doubt prevails over another base, but no base is left in a sure deletion to be doubted."""
    if change.bases is None:
        return 1
    return 2 * (len(change.bases) < change.end - change.start)
