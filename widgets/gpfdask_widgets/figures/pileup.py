"""The reads at a variant, as text, grouped by the allele that the caller counts them for."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pysam

from gpfdask.caller.read_support import UNCLEAR, UNUSED
from gpfdask.caller.somatic.records import is_somatic
from gpfdask.errors import InputError
from gpfdask.formats.fasta import Reference
from gpfdask.haplotypes.events import trimmed
from gpfdask_widgets.blocks import Block, html, remark
from gpfdask_widgets.calls import Call, Calls, Region, abridged
from gpfdask_widgets.site_reads import AROUND, JudgedRead, SiteReads, site_reads
from gpfdask_widgets.subject import Subject

FLANK = 45  # bases shown on each side
MOST_READS, MOST_SAMPLES = 100, 6  # shown for an allele, and for a variant
DELETED, NOT_INSERTED = "-", "_"
KEY = (
    "A dot or comma is a base like the reference's, on the forward or reverse strand; - is deleted."
    " Inserted bases have columns of their own, with _ in the reads that lack them."
    " Point at a read for its alignment."
)

Column = tuple[int, int]  # a position from 0; and 0 for its base, or n for the nth inserted after
Letters = dict[Column, str]


class Site(NamedTuple):
    call: Call
    reference: Letters
    haplotypes: list[list[Letters]]  # for each allele, the reference with it


def pileup(subject: Subject, call: Call, calls: Calls) -> list[Block]:
    if not subject.read_files or not subject.reference:
        return [remark('To see the reads at a variant, run with an output folder and keep="bam".')]
    genotypes = dict(zip(calls.samples, call.genotypes, strict=True))
    shown = {
        name: genotypes[name] for name in _in_order(genotypes, subject.families)[:MOST_SAMPLES]
    }
    try:
        reference = Reference.open(subject.reference)
        found = site_reads(subject, reference, call, shown, is_somatic(calls.header))
        bases = _reference_around(reference, call)
    except (InputError, OSError, ValueError, KeyError) as error:  # a file has moved or changed
        return [remark(f"The reads cannot be shown: {error}")]
    site = Site(call, bases, list(_haplotypes(bases, call, found.alleles, calls)))
    remarks = [KEY]
    if "*" in found.alleles:
        remarks.append("ALT * is a deletion that an earlier variant describes.")
    if len(shown) < len(genotypes):
        remarks.append(f"These are {len(shown)} of {len(genotypes):,} samples, carriers first.")
    if found.is_sampled:
        remarks.append("The depth is so great that only a share of the reads was looked at.")
    if not found.alleles:
        remarks.append("These reads alone do not make the call, so they are not sorted by allele.")
    return [*(_pile(site, found, *sample) for sample in shown.items()), remark(" ".join(remarks))]


def _in_order(genotypes: dict[str, str], families: dict[str, str]) -> list[str]:
    """Each carrier's family together, with the carriers first; and then the others."""
    carriers_first = sorted(genotypes, key=lambda name: not re.search("[1-9]", genotypes[name]))
    groups = defaultdict[object, list[str]](list)
    for name in carriers_first:
        groups[families.get(name, (name,))].append(name)
    return list(itertools.chain(*groups.values()))


def _pile(site: Site, found: SiteReads, sample: str, genotype: str) -> Block:
    call, first = site.call, site.call.position - 1
    end = first + len(call.ref)
    own = [read for read in found.reads if read.sample == sample]
    own = [read for read in own if read.allele >= 0 or _overlaps(read.record, first, end)]
    own.sort(key=lambda read: (read.record.is_reverse, read.record.reference_start))
    names = {n: f"{'ALT' if n else 'REF'} {abridged(one)}" for n, one in enumerate(found.alleles)}
    groups = {}
    for allele, name in (names | {UNCLEAR: "Counted for no allele"}).items():
        if (reads := [read for read in own if read.allele == allele]) or allele != UNCLEAR:
            groups[f"{name}: {_count(reads)}"] = [
                (_tip(read.record), read.record.is_reverse, _letters(read, site))
                for read in _evenly(reads)
            ]

    laid = (letters for rows in groups.values() for *_, letters in rows)
    used = {*site.reference, *itertools.chain(*itertools.chain(*site.haplotypes), *laid)}
    columns = sorted(column for column in used if first - FLANK <= column[0] < end + FLANK)
    marked = [place for place, (position, _) in enumerate(columns) if first <= position < end]
    unused = sum(read.allele == UNUSED for read in own)
    return html(
        "pileup",
        title=f"{sample} at {call.contig}:{call.position:,}, genotype {genotype}",
        note=f"left out, as duplicates or poorly mapped: {unused:,}" if unused else "",
        site=range(marked[0], marked[-1] + 1),
        reference=[
            (site.reference.get(column, NOT_INSERTED if column[1] else " "), "")
            for column in columns
        ],
        groups={
            heading: [
                (tip, list(_cells(letters, is_reverse, columns, site.reference)))
                for tip, is_reverse, letters in rows
            ]
            for heading, rows in groups.items()
        },
    )


def _reference_around(reference: Reference, call: Call) -> Letters:
    first = max(call.position - AROUND, 0)
    with pysam.FastaFile(str(reference.fasta)) as genome:
        bases = genome.fetch(call.contig, first, call.position + AROUND)
    return {(position, 0): base for position, base in enumerate(bases, first)}


def _haplotypes(
    reference: Letters, call: Call, alleles: Sequence[str], calls: Calls
) -> Iterator[list[Letters]]:
    """One for each allele, but for "*" one for each deletion that reaches the site."""
    for allele in alleles:
        if allele != "*":
            yield [_with_allele(reference, call.position, alleles[0], allele)]
            continue
        yield [
            _with_allele(reference, other.position, other.ref, alt)
            for other in calls.within(Region(call.contig, call.position - 1, call.position))
            for alt in other.alt.split(",")
            if other.position < call.position and alt.isalpha() and len(alt) < len(other.ref)
        ] or [reference]


def _with_allele(reference: Letters, position: int, ref: str, allele: str) -> Letters:
    start, end, bases = trimmed(position - 1, ref.encode(), allele.encode())
    replaced, inserted = bases[: end - start].decode(), bases[end - start :].decode()
    changes = {(at, 0): base for at, base in enumerate(replaced.ljust(end - start, DELETED), start)}
    changes |= {(end - 1, number): base for number, base in enumerate(inserted, 1)}
    return dict(sorted((reference | changes).items()))


def _letters(read: JudgedRead, site: Site) -> Letters:
    """A read in columns: along its allele if it fits that best, or else as it was aligned.

    An aligner clips a read that ends soon after an indel, or leaves mismatches instead of the gap.
    """
    aligned = _as_aligned(read.record)
    if read.allele < 0:
        return aligned
    choices = (
        (letters, haplotype)
        for haplotype in site.haplotypes[read.allele]
        for letters in (*_along(haplotype, read.record), aligned)
    )
    return min(choices, key=lambda choice: _differences(*choice))[0]


def _as_aligned(record: pysam.AlignedSegment) -> Letters:
    """Soft clips go on from the ends of the alignment."""
    bases, letters = record.query_sequence or "", {}
    position, inserted = _unclipped(record)[0] - 1, 0
    for offset, at in record.get_aligned_pairs():
        is_inside = record.query_alignment_start <= (offset or 0) < record.query_alignment_end
        position, inserted = (
            (position, inserted + 1) if at is None and is_inside else (position + 1, 0)
        )
        letters[position, inserted] = DELETED if offset is None else bases[offset]
    return letters


def _along(haplotype: Letters, record: pysam.AlignedSegment) -> Iterator[Letters]:
    """The read without gaps on a haplotype, held by its first base and then by its last."""
    bases, (start, end) = record.query_sequence or "", _unclipped(record)
    columns = [column for column, base in haplotype.items() if base != DELETED]
    before_start, before_end = (
        sum(position < at for position, _ in columns) for at in (start, end)
    )
    for first in before_start, before_end - len(bases):
        if first >= 0 and len(own := columns[first : first + len(bases)]) == len(bases):
            spanned = (column for column in haplotype if own[0] < column < own[-1])
            yield dict.fromkeys(spanned, DELETED) | dict(zip(own, bases, strict=True))


def _differences(letters: Letters, haplotype: Letters) -> int:
    first, last = min(letters), max(letters)
    columns = {*letters, *(column for column in haplotype if first < column < last)}
    return sum(letters.get(column) != haplotype.get(column) for column in columns)


def _cells(
    letters: Letters, is_reverse: bool, columns: Sequence[Column], reference: Letters
) -> Iterator[tuple[str, str]]:
    """The text of each column, and its style if it differs from the reference."""
    first, last = min(letters), max(letters)
    for column in columns:
        if (base := letters.get(column)) is None:
            yield NOT_INSERTED if first < column < last else " ", ""
        elif base == reference.get(column):
            yield "," if is_reverse else ".", ""
        else:
            yield base, "deleted" if base == DELETED else base


def _unclipped(record: pysam.AlignedSegment) -> tuple[int, int]:
    after = record.query_length - record.query_alignment_end
    return record.reference_start - record.query_alignment_start, (
        record.reference_end or 0
    ) + after


def _overlaps(record: pysam.AlignedSegment, first: int, end: int) -> bool:
    if record.is_unmapped:
        return False
    start, stop = _unclipped(record)
    return start < end and first < stop


def _evenly(reads: Sequence[JudgedRead]) -> list[JudgedRead]:
    shown = min(len(reads), MOST_READS)
    return [reads[number * len(reads) // shown] for number in range(shown)]


def _count(reads: Sequence[JudgedRead]) -> str:
    text = f"{len(reads):,} read{'s' * (len(reads) != 1)}"
    return f"{text}, of which {MOST_READS} are shown" if len(reads) > MOST_READS else text


def _tip(record: pysam.AlignedSegment) -> str:
    facts = f"{record.query_name}, {record.cigarstring}, MAPQ {record.mapping_quality}"
    return f"{facts}, flagged as a duplicate" if record.is_duplicate else facts
