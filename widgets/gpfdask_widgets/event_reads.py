"""The depth along a structural variant and the reads at its ends, from BAM or CRAM files."""

import enum
import itertools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from gpfdask.formats.fasta import Reference
from gpfdask.reads.ragged import Array
from gpfdask_widgets.calls import Region
from gpfdask_widgets.events import Event
from gpfdask_widgets.site_reads import fetch_reads

BINS, LONGEST_PROBE = 100, 2000  # the depth of a longer bin is that of its middle
MOST_PROBED = 2000  # reads; a probe that has more shrinks to one base
NEAR = 1000  # bases from a cut, within which a mate or a read's other part may lie
AT_CUT, SHORTEST_CLIP, SHORTEST_GAP = 30, 10, 25
UNCOUNTED = pysam.FUNMAP | pysam.FSECONDARY | pysam.FQCFAIL | pysam.FDUP


class Sign(enum.StrEnum):
    """What a read shows, from the strongest sign to none."""

    SPLIT = "split or gapped"
    CLIPPED = "clipped"
    DISCORDANT = "discordant pair"
    LONE = "mate elsewhere"
    NONE = "other"


class SignedRead(NamedTuple):
    record: pysam.AlignedSegment
    sign: Sign


def depths(path: Path, reference: Reference, region: Region) -> tuple[Array, dict[str, Array]]:
    """The edges of a region's bins, and each sample's depth in them."""
    edges = np.unique(np.linspace(region.start, region.end, BINS + 1).astype(np.int64))
    found: dict[str, Array] = defaultdict(lambda: np.zeros(len(edges) - 1))
    with pysam.AlignmentFile(str(path), reference_filename=str(reference.fasta)) as file:
        samples = _samples_by_group(file.header)
        for number, (first, last) in enumerate(itertools.pairwise(edges.tolist())):
            start = max(first, (first + last - LONGEST_PROBE) // 2)
            end = min(last, start + LONGEST_PROBE)
            reads = list(itertools.islice(file.fetch(region.contig, start, end), MOST_PROBED))
            is_deep = len(reads) == MOST_PROBED
            end = start + 1 if is_deep else end
            probed = file.fetch(region.contig, start, end) if is_deep else reads
            for read in (read for read in probed if not read.flag & UNCOUNTED):
                sample = samples[str(read.get_tag("RG"))]
                found[sample][number] += (read.get_overlap(start, end) or 0) / (end - start)
    return edges, found


def signed_reads(
    path: Path, reference: Reference, region: Region, event: Event
) -> tuple[dict[str, list[SignedRead]], float]:
    """Each sample's reads in a region, and the share of all that they are."""
    records, share = fetch_reads(path, reference, region)
    samples = _samples_by_group(records[0].header) if records else {}
    found = defaultdict(list)
    for record in (record for record in records if not record.flag & UNCOUNTED):
        found[samples[str(record.get_tag("RG"))]].append(SignedRead(record, _sign(record, event)))
    return found, share


def clips(record: pysam.AlignedSegment) -> tuple[int, int]:
    """The lengths of a read's clips, before its alignment and after it."""
    cigar = record.cigartuples or [(pysam.CMATCH, 0)]
    before, after = (
        length * (kind in (pysam.CSOFT_CLIP, pysam.CHARD_CLIP))
        for kind, length in (cigar[0], cigar[-1])
    )
    return before, after


def _samples_by_group(header: pysam.AlignmentHeader) -> dict[str, str]:
    return {group["ID"]: group.get("SM", group["ID"]) for group in header.to_dict().get("RG", ())}


def _sign(record: pysam.AlignedSegment, event: Event) -> Sign:
    contig, start, end = record.reference_name, record.reference_start, record.reference_end or 0
    own, other = sorted(event.cuts, key=lambda cut: (cut[0] != contig, abs(cut[1] - start)))
    slack, size = event.allele.slack, event.allele.size

    def are_near(
        places: Iterable[tuple[str | None, int]], cut: tuple[str, int], reach: int
    ) -> bool:
        return any(name == cut[0] and abs(at - cut[1]) <= reach + slack for name, at in places)

    gaps = (length for kind, length in record.cigartuples or () if kind in (pysam.CINS, pysam.CDEL))
    if any(length >= max(SHORTEST_GAP, size / 2) for length in gaps):
        return Sign.SPLIT
    ends = zip((start, end), clips(record), strict=True)
    clipped = [(contig, at) for at, length in ends if length >= SHORTEST_CLIP]
    if any(are_near(clipped, cut, AT_CUT) for cut in event.cuts):
        parts = str(record.get_tag("SA")).split(";")[:-1] if record.has_tag("SA") else []
        places = [(name, int(at)) for name, at, *_ in (part.split(",") for part in parts)]
        return Sign.SPLIT if are_near(places, other, NEAR) else Sign.CLIPPED
    if not record.is_paired or record.is_proper_pair or not are_near([(contig, start)], own, NEAR):
        return Sign.NONE
    mate = [(record.next_reference_name, record.next_reference_start)]
    is_across = not record.mate_is_unmapped and are_near(mate, other, NEAR)
    return Sign.DISCORDANT if is_across else Sign.LONE
