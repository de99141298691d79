"""The reads around a variant, from the run's BAM or CRAM files, as the caller judges them."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from gpfdask.caller.read_support import (
    MODELS,
    Support,
    read_support,
    recorded_sample,
    support_by_fraction,
)
from gpfdask.caller.records import by_fraction
from gpfdask.cleaner.primers.recorded import clipped_again
from gpfdask.formats.alignments import headers, htslib
from gpfdask.formats.alignments.decode import decode
from gpfdask.formats.alignments.reading import AlignmentFile
from gpfdask.formats.fasta import Reference
from gpfdask.formats.header import SamHeader
from gpfdask.haplotypes.circles import circular_contigs
from gpfdask.reads.schema import Reads
from gpfdask_widgets.calls import Call, Region
from gpfdask_widgets.subject import Subject

AROUND = 1000  # bases on either side, from which reads and their mates can bear on a call
MOST_FETCHED = 20_000  # reads of a file


class JudgedRead(NamedTuple):
    record: pysam.AlignedSegment
    sample: str
    allele: int  # or UNCLEAR, or UNUSED


class SiteReads(NamedTuple):
    alleles: list[str]
    reads: list[JudgedRead]
    is_sampled: bool  # there were too many to take all


def site_reads(
    subject: Subject,
    reference: Reference,
    call: Call,
    genotypes: dict[str, str],
    is_somatic: bool = False,
) -> SiteReads:
    """Call the site again, jointly, in the samples whose `genotypes` are given."""
    region = Region(call.contig, max(call.position - AROUND, 0), call.position + AROUND)
    records, batches, names, is_sampled = [], [], [], False
    for path, header in files_of(subject.read_files, list(genotypes)):
        fetched, share = fetch_reads(path, reference, region)
        reads = _as_reads(fetched, header, path)
        own = np.array(header.samples_by_group())[reads.read_group]
        rows = np.flatnonzero(np.isin(own, list(genotypes)))
        records += [fetched[row] for row in rows]
        names += own[rows].tolist()
        batches.append(reads.take(rows))
        contigs, is_sampled = header.contigs, is_sampled or share < 1
    if not records:
        return SiteReads([], [], False)

    models = subject.record.tables.get(MODELS)
    samples = [recorded_sample(name, _ploidy(gt), models) for name, gt in genotypes.items()]
    settings, contig = subject.record.about.get("settings", {}), contigs.names.index(call.contig)
    support: Callable[..., Support] = read_support
    if contig in by_fraction(contigs, is_somatic or settings.get("low_fraction", False)):
        support = partial(support_by_fraction, alleles=[call.ref, *call.alt.split(",")])
    alleles, judged = support(
        clipped_again(Reads.concat(batches), names, subject.record, reference, contigs),
        np.array(list(map(list(genotypes).index, names))),
        samples,
        reference.genome_for(contigs),
        circular_contigs(contigs.names, settings.get("circular", ())),
        (contig, call.position - 1),
    )
    return SiteReads(alleles, list(map(JudgedRead, records, names, judged.tolist())), is_sampled)


def files_of(paths: Sequence[Path], samples: Sequence[str]) -> Iterator[tuple[Path, SamHeader]]:
    """The first file with each sample."""
    wanted = set(samples)
    for path in paths:
        if wanted and wanted & set((header := AlignmentFile.read_header(path)).samples):
            wanted -= set(header.samples)
            yield path, header


def fetch_reads(
    path: Path, reference: Reference, region: Region
) -> tuple[list[pysam.AlignedSegment], float]:
    """The reads of a region, and the share of all that they are. Mates stay together."""
    with pysam.AlignmentFile(str(path), reference_filename=str(reference.fasta)) as file:
        share = MOST_FETCHED / max(file.count(*region), MOST_FETCHED)
        found = file.fetch(*region)
        return [
            one for one in found if zlib.crc32(str(one.query_name).encode()) < share * 2**32
        ], share


def _as_reads(records: Sequence[pysam.AlignedSegment], header: SamHeader, path: Path) -> Reads:
    lines = [headers.bare(header), *(f"{record.to_string()}\n" for record in records)]
    content = htslib.to_records(map(headers.to_bytes, lines), "reads.sam", None)
    return decode(content, header, 0, str(path))


def _ploidy(genotype: str) -> int:
    return 1 + genotype.count("/") + genotype.count("|")
