"""Reads one sample's alleles from any caller's VCF, and counts what has to be left out."""

import enum
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.comparison.alleles import FILTERED, LONGEST_ALLELE, NO_GENOTYPE, SCHEMA, TRUTH
from gpfdask.comparison.spelling import shared_ends
from gpfdask.comparison.structural.events import SHORTEST_CALL, Event, is_long, parse_lines, placed
from gpfdask.errors import InputError
from gpfdask.formats.contig_matches import ContigMatches, contig_numbers
from gpfdask.formats.fasta import Reference
from gpfdask.formats.gvcf import SampleFields
from gpfdask.formats.text import TextFile
from gpfdask.formats.vcf_text import VcfChunk, VcfLines, VcfSurvey
from gpfdask.reads.genome import BASE_CODES, OTHER_BASE
from gpfdask.reads.ragged import Array, Ragged, gather
from gpfdask.variants.genotypes import GENOTYPE, NO_CALL, NO_COPY, to_alleles
from gpfdask.variants.header import COLUMNS

SYMBOLIC = r"[<\[\]]|^\.[A-Z]|[A-Z]\.$"  # breakends too
STRUCTURAL = r"^<(DEL|DUP|INS|INV|CN|TRA|BND)|[\[\]]"
BLOCK_ALLELES = "<*>", "<NON_REF>"  # of a gVCF, whose blocks may have no GT
NUMBER = r"(?i)^([-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]?(inf|infinity|nan))$"


class Remark(enum.StrEnum):
    """What is counted besides the verdicts."""

    FILTERED = "alleles left out, since they are filtered"
    SYMBOLIC = "symbolic alleles and breakends left out, since their type or extent is unclear"
    TOO_LONG = f"alleles of over {LONGEST_ALLELE:,} bases left out of the small variants"
    TOO_SHORT = f"symbolic alleles and breakends of under {SHORTEST_CALL} bases left out"
    OTHER_CONTIG = "alleles left out, since the reference lacks their contig"
    REPEATED = "alleles left out, since they repeat an earlier record"
    OUTSIDE = "variants outside the regions"
    EVENTS_OUTSIDE = "structural variants outside the regions"
    NO_CALL = "records whose genotype is missing"
    HALF_CALL = "half calls, whose missing copies count as the reference"
    NO_GENOTYPE = "alleles without GT, which match any genotype"
    NO_QUAL = "alleles without QUAL, which pass any threshold"


class Source(NamedTuple):
    """How to read one of the two files."""

    side: int
    sample: int | None  # counted from 0; None if the file has none
    contig_lengths: Mapping[str, int]  # of its header
    min_qual: float | None = None
    keep_filtered: bool = False
    has_one_sample: bool = False


class FileSummary(NamedTuple):
    remarks: Counter[Remark]
    contigs: Counter[str]  # records by their CHROM
    events: list[Event]  # the structural variants, which are few

    @staticmethod
    def total(parts: Iterable["FileSummary"]) -> "FileSummary":
        total = FileSummary(Counter(), Counter(), [])
        for part in parts:
            total.remarks.update(part.remarks)
            total.contigs.update(part.contigs)
            total.events.extend(part.events)
        return total


class _Carried(NamedTuple):
    """The ALT alleles that the sample has, in the order of their records."""

    row: Array
    number: Array  # from 0
    copies: Array
    ploidy: Array
    first_copy: Array

    def where(self, mask: Array) -> "_Carried":
        return _Carried(*(column[mask] for column in self))


def read_alleles(
    chunk: VcfChunk, file: TextFile, source: Source, reference: Reference
) -> tuple[pa.Table, FileSummary]:
    summary = FileSummary(Counter(), Counter(), [])
    tables = [_alleles(lines, source, reference, summary) for lines in chunk.slices(file)]
    return pa.concat_tables(tables), summary


def check_contigs(survey: VcfSurvey, contigs: Iterable[str], reference: Reference) -> list[str]:
    """Refuse a file that has no record on the reference. Return notes on its contigs' names."""
    matches = ContigMatches.of(contigs, survey.contig_lengths, reference)
    causes = [
        doubt or f"the reference has no contig '{name}', under this or any usual name"
        for name, doubt in matches.lacking.items()
    ]
    if causes and not matches.found:
        raise InputError(f"{survey.path} is not for {reference.path}: {causes[0]}")
    return [f"{survey.path.name}: {note}" for note in matches.notes + causes[:1]]


def _alleles(
    lines: VcfLines, source: Source, reference: Reference, summary: FileSummary
) -> pa.Table:
    width = len(COLUMNS) - 2 if source.sample is None else len(COLUMNS) + source.sample + 1
    chrom, pos, _, ref, alt, qual, filters, *others = lines.columns(width)
    genotypes = SampleFields(others[1], others[-1]) if others else None
    alts = pc.split_pattern(pc.ascii_upper(alt), ",")
    carried = _carried(lines, genotypes, alts, source.has_one_sample, summary.remarks)
    origin, length = _contigs(chrom, source, reference, summary.contigs)
    quality = _qualities(lines, qual)
    passes = np.asarray(pc.is_in(filters, pa.array(["PASS", "."], filters.type)))
    least = -np.inf if source.min_qual is None else source.min_qual
    passes = (passes | source.keep_filtered) & (quality >= least)

    texts = alts.values.take(alts.offsets.to_numpy()[carried.row] + carried.number)
    is_open = np.asarray(pc.is_in(texts, pa.array(BLOCK_ALLELES, texts.type)))
    is_block = is_open & (carried.ploidy == NO_GENOTYPE)
    carried, texts = carried.where(~is_block), texts.filter(~is_block)
    is_spelled, is_symbolic = _spellings(lines, texts, carried.row)
    lengths = pc.binary_length(ref).to_numpy()[carried.row], pc.binary_length(texts).to_numpy()
    may_be_event = is_symbolic | (is_spelled & (np.maximum(*lengths) >= SHORTEST_CALL))
    if may_be_event.any():
        own_alleles = carried.where(may_be_event), is_symbolic[may_be_event]
        _note_events(lines, *own_alleles, passes, quality, source, reference, summary)
    is_placed = origin[carried.row] >= 0
    summary.remarks[Remark.OTHER_CONTIG] += int((is_spelled & ~is_placed).sum())
    carried, texts = carried.where(is_spelled & is_placed), texts.filter(is_spelled & is_placed)

    row, position = carried.row, pos.to_numpy()[carried.row]
    own = VcfLines(lines.path, lines.lines.take(row), lines.numbers[row])
    refs = Ragged.from_arrow(pc.ascii_upper(ref.take(row)))
    _check_refs(own, refs, (origin[row], length[row], position), reference)
    table = _trimmed(row, origin[row] + position - 1, refs, Ragged.from_arrow(texts))
    is_short = np.maximum(table["end"] - table["start"], table["bases"].lengths) <= LONGEST_ALLELE
    is_used = is_short & passes[row]
    summary.remarks.update(
        {
            Remark.TOO_LONG: int((~is_short).sum()),
            Remark.FILTERED: int((is_short & ~is_used).sum()),
            Remark.NO_GENOTYPE: int((is_used & (carried.ploidy == NO_GENOTYPE)).sum()),
            Remark.NO_QUAL: int((is_used & np.isinf(quality[row])).sum()) * (source.side != TRUTH),
        }
    )
    table |= carried._asdict() | {"pos": position, "qual": quality[row]}
    table |= {"side": np.where(is_used, source.side, FILTERED), "bases": table["bases"].to_binary()}
    alleles = pa.table({name: table[name] for name in SCHEMA.names}).cast(SCHEMA)
    return alleles.filter(is_used if source.side == TRUTH else is_short)


def _note_events(
    lines: VcfLines,
    carried: _Carried,
    is_symbolic: Array,
    passes: Array,
    quality: Array,
    source: Source,
    reference: Reference,
    summary: FileSummary,
) -> None:
    """An allele that is spelled out is a small variant too, and gets its remarks as one."""
    own = VcfLines(lines.path, lines.lines.take(carried.row), lines.numbers[carried.row])
    facts = (
        column.tolist() for column in (carried.row, carried.copies, carried.ploidy, is_symbolic)
    )
    parsed = zip(parse_lines(own, carried.number), *facts, strict=True)
    for (allele, name), row, copies, ploidy, is_remarked in parsed:
        if not allele:
            summary.remarks[Remark.SYMBOLIC] += is_remarked
        elif not (place := placed(allele, reference, source.contig_lengths)):
            summary.remarks[Remark.OTHER_CONTIG] += is_remarked
        elif not is_long(allele):
            summary.remarks[Remark.TOO_SHORT] += is_remarked
        else:
            summary.remarks[Remark.FILTERED] += int(is_remarked and not passes[row])
            summary.remarks[Remark.NO_GENOTYPE] += is_remarked and ploidy == NO_GENOTYPE
            if passes[row] or source.side != TRUTH:
                side = source.side if passes[row] else FILTERED
                summary.events.append(Event(*place, side, copies, ploidy, quality[row], name))


def _carried(
    lines: VcfLines,
    fields: SampleFields | None,
    alts: pa.Array,
    has_one_sample: bool,
    remarks: Counter[Remark],
) -> _Carried:
    """A record without the key GT stands for all its alleles.

    So does a structural variant that the file's only sample has no genotype for, since many callers
    find more than they genotype.
    """
    counts = pc.list_value_length(alts).to_numpy() * np.asarray(
        pc.not_equal(pc.list_element(alts, 0), ".")
    )
    has_genotype = fields.has("GT") if fields else np.zeros(len(counts), bool)
    texts = fields["GT"].fill_null(".") if fields else pa.repeat(".", len(counts))
    distinct = texts.dictionary_encode()
    is_genotype = pc.match_substring_regex(distinct.dictionary, GENOTYPE).take(distinct.indices)
    lines.require(is_genotype, "GT is not a genotype")
    genotypes = to_alleles(texts)
    lines.require(genotypes.max(axis=1) <= counts, "GT names an allele that ALT does not have")

    if has_one_sample:
        rows = np.flatnonzero(genotypes.max(axis=1) < 0)
        is_event = pc.match_substring_regex(pc.list_element(alts, 0).take(rows), STRUCTURAL)
        has_genotype[rows[np.asarray(is_event) & (counts[rows] == 1)]] = False
    is_missing, ploidy = (genotypes == NO_CALL).any(axis=1), (genotypes != NO_COPY).sum(axis=1)
    remarks[Remark.NO_CALL] += int((has_genotype & (genotypes.max(axis=1) < 0)).sum())
    remarks[Remark.HALF_CALL] += int((is_missing & (genotypes.max(axis=1) > 0)).sum())

    rows, places = np.nonzero(genotypes > 0)
    numbers = genotypes[rows, places] - 1
    bare = np.repeat(np.arange(len(counts)), counts * ~has_genotype)
    rows, places = np.r_[rows, bare], np.r_[places, np.zeros_like(bare)]
    numbers = np.r_[numbers, np.arange(len(bare)) - np.searchsorted(bare, bare)]
    _, firsts, copies = np.unique(rows << 32 | numbers, return_index=True, return_counts=True)
    ploidy = np.where(has_genotype, ploidy, NO_GENOTYPE)
    return _Carried(rows[firsts], numbers[firsts], copies, ploidy[rows[firsts]], places[firsts])


def _contigs(
    chrom: pa.Array, source: Source, reference: Reference, counts: Counter[str]
) -> tuple[Array, Array]:
    """Where each record's contig starts in the genome, or -1, and its length."""
    counts.update({one["values"]: one["counts"] for one in chrom.value_counts().to_pylist()})
    numbers, genome = contig_numbers(chrom, source.contig_lengths, reference), reference.genome
    return np.where(numbers < 0, -1, genome.starts[numbers]), genome.lengths[numbers] * (
        numbers >= 0
    )


def _qualities(lines: VcfLines, qual: pa.Array) -> Array:
    given = pc.if_else(pc.equal(qual, "."), None, qual)
    try:
        numbers = given.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        lines.require(pc.match_substring_regex(given, NUMBER).fill_null(True), "QUAL is no number")
        raise
    return np.where(np.isnan(numbers), np.inf, numbers)


def _spellings(lines: VcfLines, alts: pa.Array, rows: Array) -> tuple[Array, Array]:
    """Which alleles are bases, and which symbolic. `*` is neither: its deletion has a record."""
    is_spelled = np.asarray(pc.ascii_is_alpha(alts))
    others = alts.filter(~is_spelled)
    is_symbolic = np.asarray(pc.match_substring_regex(others, SYMBOLIC))
    is_sound = np.ones(len(lines.numbers), bool)
    is_sound[rows[~is_spelled][~is_symbolic & np.asarray(pc.not_equal(others, "*"))]] = False
    lines.require(is_sound, "ALT is neither bases nor a symbolic allele")
    is_other = ~is_spelled
    is_other[is_other] = is_symbolic
    return is_spelled, is_other


def _check_refs(
    lines: VcfLines, refs: Ragged, places: tuple[Array, Array, Array], reference: Reference
) -> None:
    """N and other ambiguous bases contradict nothing."""
    (origin, length, pos), other = places, f"so the file is not for {reference.path}"
    lines.require(pc.ascii_is_alpha(refs.to_strings()), "REF is not made of bases")
    is_inside = (pos > 0) & (pos - 1 + refs.lengths <= length)
    lines.require(is_inside, f"it lies outside its contig, {other}")
    bases = gather(reference.genome.bases, origin + pos - 1, refs.lengths)
    ours, theirs = BASE_CODES[bases.values], BASE_CODES[refs.values]
    for at in np.flatnonzero((ours != theirs) & (np.maximum(ours, theirs) != OTHER_BASE))[:1]:
        wrong = np.searchsorted(refs.offsets, at, "right") - 1
        found = f"{chr(bases.values[at])} at {pos[wrong] + at - refs.offsets[wrong]:,}"
        cause = f"REF differs from the reference, which has {found}, {other}"
        lines.require(np.arange(refs.size) != wrong, cause)


def _trimmed(rows: Array, starts: Array, refs: Ragged, alts: Ragged) -> dict[str, Any]:
    """The alleles of one record keep one start, so that no haplotype can have two of them."""
    prefix, suffix = shared_ends(refs, alts)
    _, firsts, counts = np.unique(rows, return_index=True, return_counts=True)
    prefix = np.minimum.reduceat(prefix, firsts).repeat(counts)
    replaced, length = refs.lengths - prefix - suffix, alts.lengths - prefix - suffix
    return {
        "start": starts + prefix,
        "end": starts + prefix + replaced,
        "bases": gather(alts.values, alts.offsets[:-1] + prefix, length),
        "fills_gap": (replaced == 0) | (length == 0) | (counts.repeat(counts) > 1),
    }
