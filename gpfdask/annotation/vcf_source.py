"""Copies fields from the records of a VCF or BCF file that have the same alleles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.annotation.alleles import alleles_of, numbers_in_records
from gpfdask.annotation.catalogues import Catalogue
from gpfdask.annotation.requests import Request
from gpfdask.annotation.sites import Sites
from gpfdask.errors import InputError
from gpfdask.formats import info_text
from gpfdask.formats.fasta import Reference
from gpfdask.formats.line_blocks import captured
from gpfdask.formats.variant_spans import record_ends
from gpfdask.formats.vcf_parser import parse_header
from gpfdask.messages import some_of
from gpfdask.reads.ragged import Array, offsets_of
from gpfdask.variants.header import COLUMNS, Field
from gpfdask.variants.schema import lengths_of, lists_of
from gpfdask.variants.values import to_text

ID = "ID"
FIXED = {
    ID: Field(ID, "1", "String", "ID"),
    "QUAL": Field("QUAL", "1", "Float", "QUAL"),
    "FILTER": Field("FILTER", "1", "String", "FILTER"),
}
INFO_COLUMN = COLUMNS.index("INFO")


def declared_fields(request: Request, header: Sequence[str]) -> dict[str, Field]:
    """How the file declares each field that is asked for."""
    info = {field.key: field for field in parse_header(header).info}
    known = info | {f"INFO/{key}": field for key, field in info.items()} | FIXED
    for key in (one.field for one in request.wanted if one.field not in known):
        alike = sorted(info, key=lambda other: key.lower() not in other.lower())
        raise InputError(
            f"{request.address} has no field '{key}'. It has {some_of([*alike, *FIXED], 12)}"
        )
    return {one.field: known[one.field] for one in request.wanted}


def as_copied(field: Field) -> Field:
    """One value for a record becomes one for each ALT, since each may have its own record."""
    return field._replace(number="A") if field.number == "1" and field.type != "Flag" else field


def sites_in(lines: pa.Array, contig: Array, origin: object) -> tuple[Sites, pa.Array]:
    """The records of some lines, and their cells."""
    cells = pc.split_pattern(lines, "\t", max_splits=INFO_COLUMN + 1)
    try:
        pos, ref, alt, info = (pc.list_element(cells, at) for at in (1, 3, 4, INFO_COLUMN))
        start = pos.cast(pa.int64()).to_numpy() - 1
    except pa.ArrowInvalid:
        raise InputError(f"{origin}: a record lacks one of VCF's 8 columns, or a POS") from None
    end = start + pc.binary_length(ref).to_numpy()
    if len(rows := np.flatnonzero(pc.starts_with(alt, "<"))):
        end[rows] = record_ends(start[rows], ref.take(rows), alt.take(rows), info.take(rows))
    return Sites(contig, start, end, ref, pc.split_pattern(alt, ",")), cells


@dataclass(frozen=True)
class VcfSource:
    origin: str | Path
    catalogue: Catalogue
    reference: Reference
    fields: Mapping[str, Field]  # as the file declares them, by the key that they are asked for by

    def copy(self, sites: Sites) -> dict[str, pa.Array]:
        """Each field's text for each record. The first record that has an allele counts."""
        ours = alleles_of(sites, self.reference.genome)
        keys = [ours.keys[:0]]
        texts = {key: [pa.array([], pa.string())] for key in self.fields}
        for table in self.catalogue.overlapping(ours.spans.merged()):
            lines, contig = table["line"].combine_chunks(), table["contig"].to_numpy()
            listed, cells = sites_in(lines, contig, self.origin)
            theirs = alleles_of(listed, self.reference.genome)
            is_shared = np.asarray(pc.is_in(theirs.keys, ours.keys))
            keys.append(theirs.keys.filter(is_shared))
            index = theirs.places[is_shared]
            rows, numbers = listed.alt_rows[index], numbers_in_records(listed)[index]
            cells, counts = cells.take(rows), lengths_of(listed.alt)[rows]
            for key, field in self.fields.items():
                texts[key].append(_of_allele(_text(cells, key, field), field, numbers, counts))
        matches = pc.index_in(ours.keys, pa.concat_arrays(keys))
        matches = matches.take(
            pc.index_in(pa.array(np.arange(len(sites.alt_rows))), pa.array(ours.places))
        )
        return {
            key: _of_record(pa.concat_arrays(texts[key]).take(matches), field, sites)
            for key, field in self.fields.items()
        }


def _text(cells: pa.Array, key: str, field: Field) -> pa.Array:
    """A field's whole value. A flag's is empty."""
    if key in FIXED:
        text = pc.list_element(cells, COLUMNS.index(key))
        text = pc.replace_substring(text, ";", "&")
    elif field.type == "Flag":
        is_set = info_text.has_any(pc.list_element(cells, INFO_COLUMN), [field.key])
        return pc.if_else(is_set, "", None)
    else:
        text = info_text.value_of(pc.list_element(cells, INFO_COLUMN), field.key)
    return pc.if_else(pc.equal(text, "."), None, text)


def _of_allele(text: pa.Array, field: Field, numbers: Array, counts: Array) -> pa.Array:
    """What a value says of one ALT of its record. With Number=R, the value of REF comes first."""
    if field.number == "1":
        return _without_commas(text)
    if field.number == "G":
        return _of_genotypes(text, numbers + 1, counts)
    if field.number not in ("A", "R"):
        return text
    lists, has_ref = pc.split_pattern(text, ","), field.number == "R"
    lengths = lengths_of(lists)
    first, is_odd = offsets_of(lengths)[:-1], lengths != counts + has_ref
    own = lists.flatten().take(pa.array(first + numbers + has_ref, mask=is_odd))
    if has_ref:
        return pc.binary_join_element_wise(
            lists.flatten().take(pa.array(first, mask=is_odd)), own, ","
        )
    return pc.if_else(pc.equal(own, "."), None, own)


def _of_genotypes(text: pa.Array, alleles: Array, counts: Array) -> pa.Array:
    """The values for the three diploid genotypes that REF and one ALT make."""
    lists = pc.split_pattern(text, ",")
    lengths = lengths_of(lists)
    first, is_odd = offsets_of(lengths)[:-1], lengths != (counts + 1) * (counts + 2) // 2
    mixed = first + alleles * (alleles + 1) // 2
    own = (
        lists.flatten().take(pa.array(at, mask=is_odd)) for at in (first, mixed, mixed + alleles)
    )
    return pc.if_else(pa.array(counts == 1), text, pc.binary_join_element_wise(*own, ","))


def _of_record(texts: pa.Array, field: Field, sites: Sites) -> pa.Array:
    """Bring together what was found for the ALT alleles of each record."""
    counts, rows = lengths_of(sites.alt), sites.alt_rows
    known = np.flatnonzero(texts.is_valid())[::-1]
    places = np.full(sites.size, -1)
    places[rows[known]] = known
    first = texts.take(pa.array(places, mask=places < 0))
    if field.number == "G":
        return pc.if_else(pa.array(counts == 1), first, None)
    if field.type == "Flag" or not (field.number in ("1", "A", "R") or _is_open_text(field)):
        return first
    if field.number == "R":
        ref, own = captured(first, "^(?P<ref>[^,]*)"), captured(texts, ",(?P<alt>.*)")
        return pc.binary_join_element_wise(ref, to_text(lists_of(counts, own)), ",")
    each = pc.if_else(pa.array(counts[rows] > 1), _without_commas(texts), texts)
    return pc.if_else(first.is_valid(), to_text(lists_of(counts, each)), None)


def _is_open_text(field: Field) -> bool:
    return field.number == "." and field.type == "String"


def _without_commas(texts: pa.Array) -> pa.Array:
    return pc.replace_substring(texts, ",", "%2C")
