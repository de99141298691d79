"""Known variant sites, checked against the reference and placed by their offset in its bases."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.allele_frequencies import frequencies_by_allele, frequencies_in
from gpfdask.formats.contig_synonyms import MITOCHONDRION, key_of, note_on
from gpfdask.formats.fasta import Reference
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
    contigs: Counter[str]  # records by their CHROM, whether or not the reference has it

    @staticmethod
    def total(parts: Sequence["Summary"]) -> "Summary":
        contigs = Counter[str]()
        for part in parts:
            contigs.update(part.contigs)
        return Summary(
            sum(part.sites for part in parts),
            sum(part.wrong_bases for part in parts),
            next((part.first_wrong for part in parts if part.wrong_bases), ""),
            contigs,
        )


def read_chunk(
    chunk: VcfChunk,
    file: TextFile,
    reference: Reference,
    lengths: Mapping[str, int],
    by_allele: bool = False,
) -> tuple[Summary, pa.Table]:
    """The sites that lie on the reference. `lengths` are those of the file's header.

    `by_allele` gives each ALT a row of its own, with its own frequency.
    """
    parsed = (_parse(lines, reference, lengths, by_allele) for lines in chunk.slices(file))
    summaries, tables = zip(*parsed, strict=True)
    return Summary.total(summaries), pa.concat_tables(tables)


def _parse(
    lines: VcfLines, reference: Reference, lengths: Mapping[str, int], by_allele: bool
) -> tuple[Summary, pa.Table]:
    chrom, pos, identifier, ref, alt = lines.columns(5)
    names = chrom.dictionary_encode()
    found = (reference.synonyms.find(one, lengths.get(one)) for one in names.dictionary.to_pylist())
    contigs = [reference.contigs[match.name] if match.name else None for match in found]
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
    summary = Summary(
        len(rows),
        len(wrong),
        f"line {lines.numbers[wrong[0]]:,}" if len(wrong) else "",
        Counter({row["values"]: row["counts"] for row in chrom.value_counts().to_pylist()}),
    )
    if by_allele:
        alts = pc.split_pattern(table["alt"].combine_chunks(), ",")
        counts = pc.list_value_length(alts).to_numpy()
        table = table.take(np.arange(len(rows)).repeat(counts))
        table = table.set_column(table.column_names.index("alt"), "alt", alts.flatten())
        frequencies = frequencies_by_allele(lines.lines.take(rows), counts)
    else:
        frequencies = frequencies_in(lines.lines)[rows]
    return summary, table.append_column("frequency", pa.array(frequencies, from_pandas=True))


def check_header(survey: VcfSurvey, reference: Reference) -> None:
    """Refuse a file whose contigs have other lengths than the reference's.

    A mitochondrion with another name may: b37 and hg19 agree in all else.
    """
    for name, length in survey.contig_lengths.items():
        ours, _ = reference.synonyms.find(name)
        if not ours or (ours != name and key_of(name) == MITOCHONDRION):
            continue
        if length != (expected := reference.contigs[ours].length):
            cause = f"'{name}' has {length:,} bases there, against {expected:,}"
            raise _other_reference(survey.path, reference, cause)


def check_sites(survey: VcfSurvey, summaries: Sequence[Summary], reference: Reference) -> list[str]:
    """Refuse sites for another reference. Return notes on those renamed or left out."""
    path, lengths = survey.path, survey.contig_lengths
    sites, wrong, first, contigs = Summary.total(summaries)
    found = {name: reference.synonyms.find(name, lengths.get(name)) for name in contigs}
    strangers = [name for name, match in found.items() if not match.name]
    doubt = next((f"; {match.doubt}" for match in found.values() if match.doubt), "")
    if not sites and not strangers:
        raise InputError(f"{path}: the file holds no sites")
    left_out = sum(contigs[name] for name in strangers)
    if not sites or (doubt and left_out > sites):
        cause = f"its contigs are {_some(strangers)}, against {_some(list(reference.contigs))}"
        remedy = "; if only the names differ, change them with `bcftools annotate --rename-chrs`"
        raise _other_reference(path, reference, cause + (doubt or remedy))
    if wrong > MOST_WRONG_BASES * sites:
        cause = f"REF differs from it at {wrong:,} of {sites:,} sites, first on {first}"
        raise _other_reference(path, reference, cause)
    renamed = {name: ours for name, (ours, _) in found.items() if ours and ours != name}
    notes = [note_on(renamed)] if renamed else []
    if strangers:
        lacking = _some(strangers) + doubt
        notes.append(f"{left_out:,} sites are on contigs that the reference lacks: {lacking}")
    return [f"{path.name}: {note}" for note in notes]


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
    frequency = table["frequency"].to_numpy()[rows]
    return Sites._make([contig[place][rows], start[rows], end[rows], *texts, frequency])


def _contradicts(genome: Genome, starts: Array, refs: Ragged) -> Array:
    ours, theirs = BASE_CODES[genome.bases[starts]], BASE_CODES[refs.values[refs.offsets[:-1]]]
    return (ours != theirs) & (ours != OTHER_BASE) & (theirs != OTHER_BASE)


def _other_reference(path: Path, reference: Reference, cause: str) -> InputError:
    return InputError(f"{path} holds sites for another reference than {reference.path}: {cause}")


def _some(names: Sequence[str]) -> str:
    return ", ".join([*(f"'{name}'" for name in names[:3]), *["..."] * (len(names) > 3)])
