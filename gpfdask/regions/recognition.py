"""Choosing a parser, for files that come without one."""

import itertools
import logging
import re
from collections.abc import Iterable, Sequence

from gpfdask.errors import InputError
from gpfdask.regions.data.metadata import as_number
from gpfdask.regions.parsers import (
    BED_STRAND,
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
from gpfdask.regions.storage.stores import name_of

FILES_SEEN = 10  # of a folder without a schema, to find its columns
BED_BYTES_SEEN, GTF_BYTES_SEEN = 50_000, 500_000
GTF_ATTRIBUTE = re.compile(r'([^\s;="]+)[ =]+(?:"[^"]*"|[^;]*)')
SUFFIX = re.compile(
    r"\.(bed|bedgraph|bdg|narrowpeak|broadpeak|gtf|vcf)(?:\.(?:gz|bgz|bz2|xz|zst))?$", re.IGNORECASE
)


def parser_of_folder(folder: gdm.Folder) -> tuple[RegionParser, gdm.Folder]:
    """By its schema or else by its files' names. Then files of no known format are left out."""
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
        logging.getLogger("gpfdask").warning(message, folder.address, len(others), others[0])
    return parser_for(files), folder._replace(samples=samples)


def parser_for(addresses: Sequence[str]) -> RegionParser:
    """By the name of the first file and, for BED and GTF, by the first lines of some."""
    match _format_of(addresses[0]):
        case "narrowpeak":
            return NarrowPeakParser()
        case "broadpeak":
            return BroadPeakParser()
        case "bedgraph" | "bdg":
            return BedScoreParser()
        case "vcf":
            return VCFParser()
        case "gtf":
            rows = (
                line.split("\t")[GTF_ATTRIBUTES:]
                for line in _first_lines(addresses, GTF_BYTES_SEEN)
            )
            keys = [key for row in rows for key in GTF_ATTRIBUTE.findall("".join(row))]
            spellings = {key.lower(): key for key in reversed(keys)}
            return GTFParser(spellings[key.lower()] for key in keys)
        case "bed":
            return _bed_parser(_first_lines(addresses, BED_BYTES_SEEN))
    raise InputError(
        f"{addresses[0]}: the name does not end in .bed, .bedGraph, .narrowPeak, .broadPeak, .gtf"
        " or .vcf, so give a parser that says what its columns are"
    )


def _format_of(address: str) -> str | None:
    match = SUFFIX.search(name_of(address))
    return match[1].lower() if match else None


def _first_lines(addresses: Sequence[str], size: int) -> list[str]:
    return [line for one in addresses[:FILES_SEEN] for line in reading.first_lines(one, size)]


def _bed_parser(lines: Iterable[str]) -> RegionParser:
    """Columns after the score are named by their positions. Any may be absent from a line."""
    rows = (line.split("\t" if "\t" in line else None) for line in lines)
    regions = (row for row in rows if "".join(row[1:2]).strip('" ')[:1].isdigit())
    columns = [
        {cell.strip('" \r').lower() for cell in column}
        for column in itertools.zip_longest(*regions, fillvalue="")
    ]
    fields = []
    for position, cells in list(enumerate(columns))[3:]:
        values = cells.difference(reading.NULLS)
        is_numbers = position != NAME[0] and None not in map(as_number, values)
        is_strand = position == BED_STRAND and values <= {"+", "-", "*", "?"}
        if cells != {""} and not is_strand:
            name = {NAME[0]: "name", SCORE[0]: "score"}.get(position, str(position))
            fields.append((position, name, "double" if is_numbers else "string"))
    parser = RegionParser(None, 0, 1, 2, BED_STRAND, fields)
    for name, column in parser.layout.fields.items():
        parser.layout.fields[name] = column._replace(is_optional=True)
    return parser
