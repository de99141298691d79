"""Choosing a parser, for files that come without one."""

import itertools
import logging
import re
from collections.abc import Sequence

from gpfdask.errors import InputError
from gpfdask.formats import bed
from gpfdask.regions.data.metadata import as_number
from gpfdask.regions.data.schema import Kind, free_name
from gpfdask.regions.parsers import (
    GTF_ATTRIBUTES,
    NAME,
    SCORE,
    BedScoreParser,
    BroadPeakParser,
    GTFParser,
    NarrowPeakParser,
    RegionParser,
    VCFParser,
)
from gpfdask.regions.storage import gdm, reading
from gpfdask.regions.storage.layout import OTHER_KEYS, Column, Layout
from gpfdask.regions.storage.odd_lines import NULLS
from gpfdask.storage.urls import name_of, public

FILES_SEEN = 10  # of a folder without a schema, to find its columns
BED_BYTES_SEEN, GTF_BYTES_SEEN = 50_000, 500_000
SUFFIX = re.compile(
    r"\.(bed|bedgraph|bdg|narrowpeak|broadpeak|gtf|gff3?|vcf)(?:\.(?:gz|bgz|bz2|xz|zst))?$",
    re.IGNORECASE,
)
TABLE_SUFFIX = re.compile(r"\.(txt|[ct]sv)(?:\.(?:gz|bgz|bz2|xz|zst))?$", re.IGNORECASE)
ROW_NAME = "row_name"  # of R's row names and pandas' index, unless they are numbers
OTHER_ATTRIBUTES = "other_attributes"
EXACT_DIGITS = 15  # of a whole number in a double
NO_STRAND = {"*", "?"}
REVERSE_NUMBERS = {"-1", "-1.0"}
STRAND_NUMBERS = {"1", "+1", "1.0", "0", "0.0", *REVERSE_NUMBERS}


def parser_of_folder(folder: gdm.Folder) -> tuple[RegionParser, gdm.Folder]:
    """Choose a parser by the schema, or by the files' names, which leaves unknown ones out."""
    if folder.schema:
        return RegionParser.from_schema_file(folder.schema.address), folder
    if not folder.samples:
        raise InputError(f"{folder.address}: no such folder, or it holds no samples")
    samples = [one for one in folder.samples if one.metadata or _format_of(one.name)]
    files = [sample.regions.address for sample in samples if sample.regions]
    formats = sorted({_format_of(address) or "unknown" for address in files})
    if len(formats) != 1:
        found = f"files of several formats ({', '.join(formats)})" if formats else "no known files"
        raise InputError(f"{folder.address}: it has no {gdm.SCHEMA} and {found}; give a parser")
    if others := sorted({one.name for one in folder.samples} - {one.name for one in samples}):
        message = "%s: %d of its files, such as %s, are of no known format, and are left out"
        logging.getLogger("gpfdask").warning(
            message, public(folder.address), len(others), others[0]
        )
    return parser_for(files), folder._replace(samples=samples)


def parser_for(addresses: Sequence[str]) -> RegionParser:
    """Choose a parser by the first file's name and, for BED and GTF, by the first lines."""
    match _format_of(addresses[0]):
        case "narrowpeak":
            return NarrowPeakParser()
        case "broadpeak":
            return BroadPeakParser()
        case "bedgraph" | "bdg":
            return BedScoreParser()
        case "vcf":
            return VCFParser(true_span=True)
        case "gtf" | "gff" | "gff3":
            return _gtf_parser(addresses)
        case "bed":
            return _bed_parser(addresses)
        case None if _is_table_from_one(addresses[0]):
            return _bed_parser(addresses)
    raise InputError(
        f"{addresses[0]}: the name does not end in .bed, .bedGraph, .narrowPeak, .broadPeak, .gtf,"
        " .gff3 or .vcf, so give a parser that says what its columns are, and whether they count"
        " from 0 or 1"
    )


def _format_of(address: str) -> str | None:
    match = SUFFIX.search(name_of(address))
    return match[1].lower() if match else None


def _is_table_from_one(address: str) -> bool:
    """Whether its headings show how it counts, as BioMart's do. Of other tables, nothing does."""
    if not TABLE_SUFFIX.search(name_of(address)):
        return False
    return bed.table_of(reading.first_lines(address, BED_BYTES_SEEN), address).first_position == 1


def _gtf_parser(addresses: Sequence[str]) -> GTFParser:
    """A parser with a field for each key in the first lines, and one for any later keys."""
    layout, keys = GTFParser().layout, dict[str, str]()
    for address in addresses[:FILES_SEEN]:
        for key in reading.first_attributes(address, GTF_BYTES_SEEN, layout, GTF_ATTRIBUTES):
            keys.setdefault(key.lower(), key)
    parser = GTFParser(list(keys.values()))
    if not _is_all_seen(addresses, GTF_BYTES_SEEN):
        others = Column(GTF_ATTRIBUTES, Kind.TEXT, OTHER_KEYS, is_optional=True)
        parser.layout.fields[free_name(OTHER_ATTRIBUTES, parser.layout.fields)] = others
    return parser


def _is_all_seen(addresses: Sequence[str], size: int) -> bool:
    return len(addresses) <= FILES_SEEN and all(reading.ends_within(one, size) for one in addresses)


def _bed_parser(addresses: Sequence[str]) -> RegionParser:
    """A parser with a field for each column of the first lines. Any line may end earlier."""
    table, rows = _bed_rows(addresses[:FILES_SEEN])
    columns = [
        {cell.lower() for cell in column} for column in itertools.zip_longest(*rows, fillvalue="")
    ]
    fields, has_numbered_strands = [], table.is_strand_named
    for position, cells in enumerate(columns):
        values = cells.difference(NULLS)
        if position == table.strand:
            # Without a heading, only a -1 tells that its 1s are no counts.
            has_numbered_strands |= values <= STRAND_NUMBERS and bool(values & REVERSE_NUMBERS)
            if values <= {"+", "-", *NO_STRAND, *(STRAND_NUMBERS if has_numbered_strands else ())}:
                continue
        name = _field_name(table, position)
        if not name or (name == ROW_NAME and all(map(str.isdigit, values))):
            continue
        if cells != {""} or not _is_all_seen(addresses, BED_BYTES_SEEN):
            fields.append((position, name, _type_of(name, cells, addresses[0])))
    system = f"{table.first_position}-based"
    coordinates = table.chromosome, table.start, table.end, table.strand
    parser = RegionParser(None, *coordinates, fields, table.separator, system)
    where, values_at, *_ = parser.layout
    parser.layout = Layout(
        where._replace(has_numbered_strands=int(has_numbered_strands)),
        {name: column._replace(is_optional=True) for name, column in values_at.items()},
    )
    return parser


def _type_of(name: str, cells: set[str], address: str) -> str:
    """The type of a column: text, unless its cells are numbers that doubles hold exactly."""
    values = cells.difference(NULLS)
    words = sorted(one for one in values if as_number(one) is None and one.strip("+-") != "inf")
    if name == SCORE[1] and (odd := [word for word in words if re.search(r"\d", word)]):
        message = "%s: the score is read as text, since %r is not a number"
        logging.getLogger("gpfdask").warning(message, public(address), odd[0])
    is_too_long = any(one.isdecimal() and len(one) > EXACT_DIGITS for one in values)
    return "string" if name == NAME[1] or words or is_too_long or cells == {""} else "double"


def _bed_rows(addresses: Sequence[str]) -> tuple[bed.Table, list[list[str]]]:
    """The layout that the files share, and the cells of their first regions."""
    tables, rows = {}, []
    for address in addresses:
        lines = reading.first_lines(address, BED_BYTES_SEEN)
        table, body = bed.table_of(lines, address), lines[bed.count_preamble(lines) :]
        cells = (
            bed.cells_of(line, table.separator) for line in body if not bed.COMMENT.match(line)
        )
        if regions := [row for row in cells if "".join(row[table.start :][:1])[:1].isdigit()]:
            tables[address] = table
            rows += regions
    first = next(iter(tables.values()), bed.Table())
    for address, table in tables.items():
        if table._replace(is_strand_named=first.is_strand_named) != first:
            raise InputError(
                f"{address}: its columns or separators differ from those of {next(iter(tables))};"
                " load each by itself, and take their union"
            )
    return first, rows


def _field_name(table: bed.Table, position: int) -> str | None:
    """A column's name: its heading if the file departs from BED, else name, score, 5, 6 ..."""
    if position in (table.chromosome, table.start, table.end):
        return None
    if position < len(table.names):
        return table.names[position] or (str(position) if position else ROW_NAME)
    in_bed = position - table.chromosome
    return {-1: ROW_NAME, NAME[0]: NAME[1], SCORE[0]: SCORE[1]}.get(in_bed, str(in_bed))
