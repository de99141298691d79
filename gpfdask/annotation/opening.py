"""Opens the files that fields are copied from, and checks them before any work is done."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation import bed_source, vcf_source
from gpfdask.annotation.alleles import has_ref
from gpfdask.annotation.bed_source import BedSource
from gpfdask.annotation.catalogues import (
    LINES,
    Block,
    Catalogue,
    IndexedCatalogue,
    StoredCatalogue,
    store,
)
from gpfdask.annotation.requests import Request
from gpfdask.annotation.vcf_source import VcfSource
from gpfdask.engine.run import Run
from gpfdask.engine.tasks import shared, tasks
from gpfdask.errors import InputError
from gpfdask.formats import bcf, known_sites
from gpfdask.formats.contig_matches import ContigMatches, contig_numbers
from gpfdask.formats.fasta import Reference
from gpfdask.formats.indexed_records import IndexedFile, bcf_contigs, header_lines
from gpfdask.formats.line_blocks import line_blocks
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk, VcfSurvey
from gpfdask.inputs.scanning import scan_files
from gpfdask.reads.genome import Spans
from gpfdask.storage.files import size_text

Source = VcfSource | BedSource

# Without an index, a file is read through and copied to scratch in every run.
SLOW_WITHOUT_INDEX, LARGEST_WITHOUT_INDEX = 100_000_000, 5_000_000_000
INDEXING = "compress it with bgzip, and index it with tabix or `bcftools index`"
VCF_START = re.compile(r'\s*"?(##fileformat=VCF|##INFO=<|#CHROM\tPOS\tID)')


def open_source(request: Request, reference: Reference, folder: Path, run: Run) -> Source:
    for path in request.files:
        run.protect(path)
    if request.index_path:
        return _open_indexed(
            request, IndexedFile(request.address, request.index_path), reference, run
        )
    size = (path := Path(request.address)).stat().st_size
    if size > LARGEST_WITHOUT_INDEX:
        raise InputError(f"{path} has {size_text(size)} and no index beside it; {INDEXING}")
    if size > SLOW_WITHOUT_INDEX:
        run.note(f"{request.name} has no index, so it is read through; to save time, {INDEXING}")
    first = [] if bcf.is_bcf(path) else _first_lines(path)
    if not first or any(map(VCF_START.match, first)):
        return _open_vcf(request, reference, folder, run)
    reading = tasks("store", _store_bed, [path], shared(reference), [folder])
    ((blocks, names),) = run.gather(f"read {request.name}", reading)
    contigs = set(_matched(request, names, {}, reference, run).values())
    return _bed_source(request, first, StoredCatalogue(blocks, contigs), reference)


def _open_indexed(request: Request, file: IndexedFile, reference: Reference, run: Run) -> Source:
    header, index = header_lines(head := file.head()), file.index
    numbers = {name: at for at, name in enumerate(index.names)} or bcf_contigs(header)
    numbers = {
        name: at
        for name, at in numbers.items()
        if at < len(index.contigs) and len(index.contigs[at].chunks)
    }
    lengths = VcfSurvey(Path(request.name), header).contig_lengths
    ours = _matched(request, list(numbers), lengths, reference, run)
    theirs = {number: numbers[name] for name, number in ours.items()}
    catalogue = IndexedCatalogue(file, b"" if index.layout else head, theirs)
    if any(map(VCF_START.match, header)):
        return _vcf_source(request, header, catalogue, reference)
    return _bed_source(request, header, catalogue, reference)


def _open_vcf(request: Request, reference: Reference, folder: Path, run: Run) -> VcfSource:
    ((survey, file),) = scan_files(f"scan {request.name}", [VcfSurvey(Path(request.address))], run)
    vcf_source.declared_fields(request, survey.header)
    common = map(shared, (file, reference, survey.contig_lengths, folder))
    stored = run.gather(f"read {request.name}", tasks("store", _store_vcf, survey.chunks, *common))
    names = list(dict.fromkeys(name for _, own in stored for name in own))
    contigs = set(_matched(request, names, survey.contig_lengths, reference, run).values())
    catalogue = StoredCatalogue([block for blocks, _ in stored for block in blocks], contigs)
    return _vcf_source(request, survey.header, catalogue, reference)


def _vcf_source(
    request: Request, header: list[str], catalogue: Catalogue, reference: Reference
) -> VcfSource:
    fields = vcf_source.declared_fields(request, header)
    known_sites.check_header(VcfSurvey(Path(request.name), header), reference)
    # Two assemblies may start alike, as GRCh37 and GRCh38 do, so look halfway along too.
    for skipped in 0, 0.5:
        first = _first_records(catalogue, reference, skipped)
        lines, contig = first["line"].combine_chunks(), first["contig"].to_numpy()
        sites, _ = vcf_source.sites_in(lines, contig, request.address)
        wrong = np.count_nonzero(~has_ref(sites, reference.genome))
        if wrong > max(known_sites.MOST_WRONG_BASES * sites.size, 1):
            raise InputError(
                f"{request.address} holds sites for another reference than {reference.path}: REF"
                f" differs from it at {wrong:,} of {sites.size:,} that were checked"
            )
    return VcfSource(request.address, catalogue, reference, fields)


def _bed_source(
    request: Request, first: Sequence[str], catalogue: Catalogue, reference: Reference
) -> BedSource:
    lines = _first_records(catalogue, reference)["line"].combine_chunks()
    if not len(lines):
        raise InputError(f"{request.address}: no interval lies within {reference.path}")
    first = [*first, *lines[: bed_source.FIRST_LINES].to_pylist()] if request.index_path else first
    return BedSource(request.address, catalogue, bed_source.columns_of(request, first, lines))


def _first_lines(path: Path) -> list[str]:
    for lines, _ in line_blocks(path):
        return lines[: bed_source.FIRST_LINES].to_pylist()
    raise InputError(f"{path}: the file is empty")


def _first_records(catalogue: Catalogue, reference: Reference, skipped: float = 0) -> pa.Table:
    """Some from the start, or from after the `skipped` share of each contig."""
    lengths = reference.genome.lengths
    starts = (skipped * lengths).astype(lengths.dtype)
    tables = catalogue.overlapping(Spans(np.arange(len(lengths)), starts, lengths))
    return next(filter(len, tables), LINES.empty_table())


def _matched(
    request: Request,
    names: Sequence[str],
    lengths: Mapping[str, int],
    reference: Reference,
    run: Run,
) -> dict[str, int]:
    """The reference's number for those of a file's contigs that it has."""
    if not names:
        raise InputError(f"{request.address}: the file holds no records")
    matches = ContigMatches.of(names, lengths, reference)
    if len(matches.found) < max(len(matches.doubts), 1):
        raise InputError(
            f"{request.address} is for another reference than {reference.path}:"
            f" {matches.describe_mismatch(reference)}"
        )
    for note in matches.notes + matches.doubts[:1]:
        run.note(f"{request.name}: {note}")
    return {name: reference.synonyms.numbers[ours] for name, ours in matches.found.items()}


def _store_bed(path: Path, reference: Reference, folder: Path) -> tuple[list[Block], list[str]]:
    names: dict[str, None] = {}
    stored = (store([table], folder) for table in bed_source.read_bed(path, reference, names))
    return list(itertools.chain.from_iterable(stored)), list(names)


def _store_vcf(
    chunk: VcfChunk, file: TextFile, reference: Reference, lengths: Mapping[str, int], folder: Path
) -> tuple[list[Block], list[str]]:
    tables, names = [], dict[str, None]()
    for lines in chunk.slices(file):
        chrom, pos, _, ref, *_ = lines.columns(vcf_source.INFO_COLUMN + 1)
        lines.require(pos.to_numpy() < 1 << 31, "POS is too large")
        names |= dict.fromkeys(chrom.unique().to_pylist())
        start, contig = pos.to_numpy() - 1, contig_numbers(chrom, lengths, reference)
        end = start + pc.binary_length(ref).to_numpy()
        tables.append(pa.table([contig, start, end, lines.lines.cast(pa.string())], LINES))
    return store(tables, folder), list(names)
