"""The lines of a GFF3 or GTF file, as two tables: the parts of transcripts, and what holds them.

A GTF is given the shape of GFF3, with a holder for each transcript and gene that its lines name.
"""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gpfdask.errors import InputError
from gpfdask.formats.line_blocks import captured, line_blocks
from gpfdask.formats.vcf_text import VcfLines

EXON, CDS, STOP, UTR5, UTR3 = "exon", "CDS", "stop_codon", "five_prime_UTR", "three_prime_UTR"
OTHER_UTRS = "UTR", "five_prime_utr", "three_prime_utr", "5UTR", "3UTR"
PARTS = EXON, CDS, STOP, UTR5, UTR3, *OTHER_UTRS
HOLDERS = r"gene|RNA|transcript|segment|ribozyme"  # any other type counts if it has a biotype
PLACE = ["contig", "start", "end", "strand"]
PREFERRED = "MANE.Select|Ensembl_canonical|RefSeq.Select"
TRANS_SPLICED = "trans-splicing"  # as NCBI's `exception` says
NAMES = "gene_name", "Name", "gene", "locus_tag"
ADVICE = "expected GFF3 or GTF, with 9 columns that tabs separate"


class Features(NamedTuple):
    """Both have the columns of `PLACE`, which count from 1, and `type`, `line` and `parent`."""

    parts: pd.DataFrame  # with `phase`, `is_trans`, a CDS's `id` and `code`; a row for each parent
    holders: pd.DataFrame  # with `id`, `name`, `gene`, `biotype`, and flags such as `is_preferred`


def read_features(path: Path) -> Features:
    """Read up to the sequences that may end the file."""
    parts, holders = [], []
    for lines, numbers in line_blocks(path):
        ending = np.flatnonzero(pc.match_substring_regex(lines, "^(##FASTA|>)"))
        lines = lines[: ending[0]] if len(ending) else lines
        rows = np.flatnonzero(pc.invert(pc.match_substring_regex(lines, r'^("?#|track |\s*$)')))
        table = _columns(VcfLines(path, lines.take(rows), numbers[rows]))
        is_gtf = pc.match_substring_regex(table["text"], r"^\s*\w+ +[^=\s]")
        for read, own in (_from_gtf, is_gtf), (_from_gff, pc.invert(is_gtf)):
            found = read(table.filter(own).combine_chunks())
            parts.append(found[0])
            holders.append(found[1])
        if len(ending):
            break
    if not parts:
        raise InputError(f"{path}: the file is empty")
    frames = (pa.concat_tables(tables).to_pandas() for tables in (parts, holders))
    return Features(next(frames), _distinct(next(frames)))


def _distinct(holders: pd.DataFrame) -> pd.DataFrame:
    """Keep the first with each ID, and tell whether that ID is also given to one elsewhere."""
    holders = holders.drop_duplicates(["contig", "id", "start"])
    is_repeated = holders.duplicated(["contig", "id"], keep=False) & ~holders.is_implied
    return holders.assign(is_repeated=is_repeated).drop_duplicates(["contig", "id"])


def _columns(lines: VcfLines) -> pa.Table:
    cells = pc.split_pattern(lines.lines, "\t", max_splits=8)
    lines.require(pc.equal(pc.list_value_length(cells), 9), ADVICE)
    contig, kind, start, end, strand, phase, text = (
        pc.list_element(cells, at) for at in (0, 2, 3, 4, 6, 7, 8)
    )
    kind = pc.if_else(pc.equal(kind, CDS.lower()), CDS, kind)
    for position in start, end:
        lines.require(pc.match_substring_regex(position, r"^\d{1,12}$"), ADVICE)
    start, end = start.cast(pa.int64()), end.cast(pa.int64())
    # A spreadsheet puts the attributes of a GTF in quotes, and doubles theirs.
    is_quoted = pc.starts_with(text, '"')
    if is_quoted.true_count:
        unquoted = pc.replace_substring(pc.utf8_slice_codeunits(text, 1, -1), '""', '"')
        text = pc.if_else(is_quoted, unquoted, text)
    table = pa.table(
        [_unescaped(contig), start, end, strand, kind, lines.numbers, phase, text],
        [*PLACE, "type", "line", "phase", "text"],
    )
    is_part = pc.is_in(kind, pa.array(PARTS))
    is_placed = pc.and_(pc.less_equal(start, end), pc.greater(start, 0))
    lines.require(pc.or_(is_placed, pc.invert(is_part)), "it starts at 0, or after its own end")
    return table.filter(is_placed).append_column("is_part", is_part.filter(is_placed))


def _unescaped(names: pa.Array) -> pa.Array:
    """GFF3 spells most punctuation in a contig's name as a URL does: # is %23."""
    distinct = names.dictionary_encode()
    plain = pa.array(map(unquote, distinct.dictionary.to_pylist()), names.type)
    return plain.take(distinct.indices)


def _from_gff(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    parts, others = table.filter(table["is_part"]), table.filter(pc.invert(table["is_part"]))
    parent = _value(parts, "=", "Parent")
    is_cds = pc.equal(parts["type"], CDS)
    cds = parts.set_column(7, "text", pc.if_else(is_cds, parts["text"], None))
    identifier = pc.coalesce(_value(cds, "=", "ID", "locus_tag", "Name"), _place(cds))
    parts = _parts(parts, parent, identifier, _value(cds, "=", "transl_table"))

    # A CDS without a parent, as Prokka writes it, holds itself.
    orphans = cds.filter(pc.and_(is_cds, parent.is_null()))
    is_holder = pc.or_(
        pc.match_substring_regex(others["type"], HOLDERS),
        pc.match_substring(others["text"], "biotype="),
    )
    holders = pa.concat_tables([others.filter(is_holder), orphans]).combine_chunks()
    identifier = pc.coalesce(_value(holders, "=", "ID", "locus_tag", "Name"), _place(holders))
    columns = {
        "parent": _value(holders, "=", "Parent"),
        "id": identifier,
        "name": _value(holders, "=", *NAMES),
        "gene": _value(holders, "=", "gene_name", "gene", "locus_tag"),
        "biotype": _value(holders, "=", "biotype", "transcript_type", "transcript_biotype"),
        "is_preferred": pc.match_substring_regex(holders["text"], PREFERRED),
        "is_ensembls": pc.starts_with(identifier, "transcript:"),
        "is_implied": pa.repeat(False, len(holders)),
    }
    return _one_for_each_parent(parts), _with(holders, columns)


def _from_gtf(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    parts = table.filter(table["is_part"]).combine_chunks()
    parent = _value(parts, " +", "transcript_id", "gene_id")
    parts, parent = parts.filter(parent.is_valid()), parent.drop_null()
    cds = parts.set_column(7, "text", pc.if_else(pc.equal(parts["type"], CDS), parts["text"], None))
    code = _value(cds, " +", "transl_table")

    # Each line repeats what is known of its transcript, so the first will do.
    keys = pc.binary_join_element_wise(parts["contig"], parent, "\t").combine_chunks()
    firsts = np.unique(keys.dictionary_encode().indices.to_numpy(), return_index=True)[1]
    first = parts.take(firsts).set_column(4, "type", pa.repeat("transcript", len(firsts)))
    # A note such as "frameshifted; gene is truncated" holds no attribute.
    first = first.set_column(
        7, "text", pc.replace_substring_regex(first["text"], ' "[^";]*;[^"]*"', "")
    )
    name = _value(first, " +", *NAMES, "gene_id")
    columns = {
        "parent": pa.nulls(len(first), pa.string()),
        "id": parent.take(firsts),
        "name": name,
        "gene": name,
        "biotype": _value(first, " +", "transcript_biotype", "transcript_type"),
        "is_preferred": pc.match_substring_regex(first["text"], PREFERRED),
        "is_ensembls": pa.repeat(False, len(first)),
        "is_implied": pa.repeat(True, len(first)),  # by its parts, anew in each block of lines
    }
    return _parts(parts, parent, parent, code), _with(first, columns)


def _value(table: pa.Table, separator: str, *keys: str) -> pa.Array:
    """The first of these attributes that each line has."""
    text, found = table["text"].combine_chunks(), pa.nulls(len(table), pa.string())
    for key in keys:
        unread = pc.if_else(found.is_null(), text, None)
        value = captured(unread, rf'(?:^|;) *{key}{separator}"?(?P<value>[^;"]+)')
        found = pc.coalesce(found, pc.ascii_trim_whitespace(value))
    return found


def _place(table: pa.Table) -> pa.Array:
    """A name for what has no ID."""
    start = table["start"].cast(pa.string())
    return pc.binary_join_element_wise(table["contig"], start, "_").combine_chunks()


def _parts(table: pa.Table, parent: pa.Array, identifier: pa.Array, code: pa.Array) -> pa.Table:
    identifier = pc.if_else(pc.equal(table["type"], CDS), identifier, None)
    columns = {"parent": parent, "phase": table["phase"], "id": identifier, "code": code}
    return _with(table, columns | {"is_trans": pc.match_substring(table["text"], TRANS_SPLICED)})


def _one_for_each_parent(parts: pa.Table) -> pa.Table:
    parents = pc.split_pattern(pc.coalesce(parts["parent"], parts["id"]).combine_chunks(), ",")
    parts = parts.take(pc.list_parent_indices(parents))
    return parts.set_column(parts.column_names.index("parent"), "parent", parents.flatten())


def _with(table: pa.Table, columns: dict[str, pa.Array]) -> pa.Table:
    return pa.table({name: table[name] for name in (*PLACE, "type", "line")} | columns)
