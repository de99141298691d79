"""Known variant sites, checked against the reference and placed by their offset in its bases."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats import human
from gpfdask.formats.fasta import Contig, Reference
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk, VcfLines, VcfSurvey
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE, Genome, Sites, Spans
from gpfdask.reads.ragged import Array, Ragged

# Catalogues hold a few stale records; another assembly differs at three sites in four.
MOST_WRONG_BASES = 0.05


class Summary(NamedTuple):
    """What one chunk of a file holds."""

    sites: int
    wrong_bases: int
    first_wrong: str
    strangers: Counter[str]  # sites on each contig that the reference lacks

    @staticmethod
    def total(parts: Sequence["Summary"]) -> "Summary":
        strangers = Counter[str]()
        for part in parts:
            strangers.update(part.strangers)
        return Summary(
            sum(part.sites for part in parts),
            sum(part.wrong_bases for part in parts),
            next((part.first_wrong for part in parts if part.wrong_bases), ""),
            strangers,
        )


def read_chunk(chunk: VcfChunk, file: TextFile, reference: Reference) -> tuple[Summary, pa.Table]:
    parsed = (_parse(lines, reference) for lines in chunk.slices(file))
    summaries, tables = zip(*parsed, strict=True)
    return Summary.total(summaries), pa.concat_tables(tables)


def _parse(lines: VcfLines, reference: Reference) -> tuple[Summary, pa.Table]:
    chrom, pos, identifier, ref, alt = lines.columns(5)
    names = chrom.dictionary_encode()
    contigs = [_contig(name, reference) for name in names.dictionary.to_pylist()]
    places = np.array([(c.offset, c.length) if c else (-1, 0) for c in contigs], np.int64)
    offset, length = places.reshape(-1, 2)[names.indices.to_numpy()].T
    start, width = pos.to_numpy() - 1, pc.binary_length(ref).to_numpy()
    lines.require(width > 0, "REF is empty")
    past_end = f"the site lies past its contig's end, so it is not for {reference.path}"
    lines.require((offset < 0) | (start <= length), past_end)

    # VCF puts telomeres just outside the contig.
    rows = np.flatnonzero((offset >= 0) & (start >= 0) & (start < length))
    table = pa.table(
        {
            "start": offset + start,
            "end": offset + np.minimum(start + width, length),
            "ref": pc.ascii_upper(ref),
            "alt": pc.ascii_upper(alt),
            "id": identifier,
        }
    ).take(rows)
    starts = table["start"].to_numpy()
    wrong = rows[_contradicts(reference.genome, starts, Ragged.from_arrow(table["ref"]))]
    strangers = chrom.filter(offset < 0).value_counts().to_pylist()
    summary = Summary(
        len(rows),
        len(wrong),
        f"line {lines.numbers[wrong[0]]:,}" if len(wrong) else "",
        Counter({row["values"]: row["counts"] for row in strangers}),
    )
    return summary, table


def check_header(survey: VcfSurvey, reference: Reference) -> None:
    for name, length in survey.contig_lengths.items():
        if (contig := _contig(name, reference)) and length != contig.length:
            cause = f"'{name}' has {length:,} bases there, against {contig.length:,}"
            raise _other_reference(survey.path, reference, cause)


def check_sites(path: Path, summaries: Sequence[Summary], reference: Reference) -> str | None:
    """Refuse sites for another reference. Return a note if some had to be left out."""
    sites, wrong, first, by_contig = Summary.total(summaries)
    strangers, left_out = list(by_contig), by_contig.total()
    hint = reference.naming_hint(strangers)
    if not sites and not strangers:
        raise InputError(f"{path}: the file holds no sites")
    if not sites or (hint and left_out > sites):
        ours = _some(list(reference.contigs))
        cause = f"its contigs are {_some(strangers)}, against {ours}{hint}"
        raise _other_reference(path, reference, cause)
    if wrong > MOST_WRONG_BASES * sites:
        cause = f"REF differs from it at {wrong:,} of {sites:,} sites, first on {first}"
        raise _other_reference(path, reference, cause)
    if not strangers:
        return None
    lacking = _some(strangers)
    return f"{path.name}: {left_out:,} sites are on contigs that the reference lacks: {lacking}"


def select(tables: Iterable[pa.Table], genome: Genome, spans: Spans) -> Sites:
    """The sites that overlap the spans, of which there is one for a contig at most."""
    if not len(spans.contig):
        return Sites.empty()
    by_offset = np.argsort(genome.starts[spans.contig])
    contig, first, last = (column[by_offset] for column in spans)
    origin = genome.starts[contig]

    def span_of(table: pa.Table) -> Array:
        place = np.searchsorted(origin + first, table["end"].to_numpy(), "left") - 1
        return np.where(table["start"].to_numpy() < (origin + last)[place], place, -1)

    if not (inside := [table.filter(span_of(table) >= 0) for table in tables]):
        return Sites.empty()
    table = pa.concat_tables(inside)
    place = span_of(table)
    start, end = (table[name].to_numpy() - origin[place] for name in ("start", "end"))
    rows = np.lexsort((start, contig[place]))
    texts = (Ragged.from_arrow(table[name].take(rows)) for name in ("ref", "alt", "id"))
    return Sites(contig[place][rows], start[rows], end[rows], *texts)


def _contig(name: str, reference: Reference) -> Contig | None:
    """dbSNP comes with accessions for names. Its REF bases show whether the assembly is ours."""
    chromosome = human.chromosome_of(name)
    names = [name, f"chr{chromosome}", chromosome] if chromosome else [name]
    return next(filter(None, map(reference.contigs.get, names)), None)


def _contradicts(genome: Genome, starts: Array, refs: Ragged) -> Array:
    ours, theirs = BASE_CODES[genome.bases[starts]], BASE_CODES[refs.values[refs.offsets[:-1]]]
    return (ours != theirs) & (ours != OTHER_BASE) & (theirs != OTHER_BASE)


def _other_reference(path: Path, reference: Reference, cause: str) -> InputError:
    return InputError(f"{path} holds sites for another reference than {reference.path}: {cause}")


def _some(names: Sequence[str]) -> str:
    return ", ".join([*(f"'{name}'" for name in names[:3]), *["..."] * (len(names) > 3)])
