"""Parsers say which columns of a text file hold what. Positions count from 0."""

# ruff: noqa: N803 (the names are PyGMQL's)

import numbers
import re
from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from gpfdask.errors import InputError
from gpfdask.intervals.frames import STRANDS
from gpfdask.intervals.places import UNSTRANDED
from gpfdask.regions.data.frames import regions_frame, to_table
from gpfdask.regions.data.schema import ALIASES, Kind, free_name
from gpfdask.regions.errors import QueryError, names_in, one_of
from gpfdask.regions.storage import gdm, reading
from gpfdask.regions.storage.layout import Column, Layout
from gpfdask.regions.storage.splitting import ABSENT, Columns
from gpfdask.storage.files import PathLike
from gpfdask.storage.urls import address_of

Fields = Sequence[tuple[int, str, str]]

MOST_COLUMNS = 1_000_000
PYTHON_TYPES = {Kind.TEXT: str, Kind.REAL: float, Kind.WHOLE: int, Kind.TRUTH: bool}
NAME, SCORE = (3, "name", "string"), (4, "score", "double")
BED_STRAND = 5
PEAK = NAME, SCORE, (6, "signalValue", "double"), (7, "pValue", "double"), (8, "qValue", "double")
GTF = (
    (1, "source", "string"),
    (2, "feature", "string"),
    (5, "score", "double"),
    (7, "frame", "char"),
)
GTF_COLUMNS = {"seqname", "start", "end", "strand", "source", "feature", "score", "frame"}
GTF_ATTRIBUTES = 8
VCF = [
    (position, name, "double" if name == "QUAL" else "string")
    for position, name in enumerate(["ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"], 2)
]


class RegionParser:
    """Reads any table, by the numbers of its columns. `otherPos` lists (position, name, type)."""

    def __init__(
        self,
        gmql_parser: object = None,
        chrPos: int | None = None,
        startPos: int | None = None,
        stopPos: int | None = None,
        strandPos: int | None = None,
        otherPos: Fields | None = None,
        delimiter: str = "\t",
        coordinate_system: str = "0-based",
        schema_format: str = "del",
        parser_name: str = "parser",
    ) -> None:
        self.parser_name, self._format = parser_name, str(schema_format).lower()
        systems = "0-based", "1-based", "default"
        self._system = one_of(coordinate_system, systems, "coordinate_system")
        is_from_one = self._format in ("gtf", "vcf") and self._system == "default"
        if not (isinstance(delimiter, str) and re.fullmatch(r"[\t !#-~]", delimiter)):
            raise QueryError(f"the delimiter must be one ASCII character, not {delimiter!r}")
        coordinates = Columns(
            _position(chrPos, "chrPos"),
            _position(startPos, "startPos"),
            _position(stopPos, "stopPos"),
            ABSENT if strandPos is None else _position(strandPos, "strandPos"),
            ord(delimiter),
            first_position=int(is_from_one or self._system == "1-based"),
            keeps_quotes=int(self._format == "tab"),
            needs_tabs=int(self._format == "gtf"),
        )
        columns = _columns(otherPos or (), self._format)
        self.layout = Layout(coordinates, columns, is_gff=self._format == "gtf")

    @staticmethod
    def from_schema_file(schema_file: PathLike) -> "RegionParser":
        address = address_of(schema_file)
        try:
            return _from_schema(gdm.read_schema(address))
        except QueryError as error:
            raise InputError(f"{address}: {error}") from None

    def parse_regions(self, path: PathLike) -> pd.DataFrame:
        schema = self.layout.schema
        blocks = reading.read([reading.FilePart(address_of(path), 0)], self.layout, list(schema))
        tables = [to_table(block, schema) for block in blocks]
        return regions_frame([tables], schema).reset_index(drop=True)

    @staticmethod
    def parse_strand(strand: str) -> str:
        return "-*+"[STRANDS.get(strand, UNSTRANDED) + 1]

    def get_attributes(self) -> list[str]:
        return [*self._coordinates(), *self.layout.fields]

    def get_ordered_attributes(self) -> list[str]:
        """The names of the coordinates and fields, in the order of the file's columns."""
        columns = self.layout.fields.items()
        positions = self._coordinates() | {name: column.position for name, column in columns}
        return sorted(positions, key=positions.__getitem__)

    def get_name_type_dict(self) -> dict[str, type]:
        types = {name: int if name in ("start", "stop") else str for name in self._coordinates()}
        return types | {name: PYTHON_TYPES[kind] for name, kind in self.layout.schema.items()}

    def get_types(self) -> list[type]:
        return list(self.get_name_type_dict().values())

    def get_ordered_types(self) -> list[type]:
        return list(map(self.get_name_type_dict().__getitem__, self.get_ordered_attributes()))

    def get_coordinates_system(self) -> str:
        return self._system

    def get_parser_type(self) -> str:
        return self._format

    def _coordinates(self) -> dict[str, int]:
        positions = zip(ALIASES, self.layout.coordinates, strict=False)
        return {name: position for name, position in positions if position != ABSENT}


class _LikeBed(RegionParser):
    fields: Fields = ()
    strand: int | None = BED_STRAND

    def __init__(self) -> None:
        super().__init__(None, 0, 1, 2, self.strand, self.fields, parser_name=type(self).__name__)


class BasicParser(_LikeBed):
    strand = None


class BedScoreParser(_LikeBed):
    fields, strand = ((3, "score", "double"),), None


class BroadProjParser(_LikeBed):
    fields, strand = (NAME,), None


class ANNParser(_LikeBed):
    fields = NAME, SCORE


class BroadPeakParser(_LikeBed):
    fields = PEAK


class NarrowPeakParser(_LikeBed):
    fields = *PEAK, (9, "peak", "double")


class BedParser(_LikeBed):
    """Ten columns, which are named by their positions."""

    fields = (
        (3, "3", "string"),
        *((position, str(position), "double") for position in (4, 6, 7, 8, 9)),
    )


class RnaSeqParser(_LikeBed):
    fields, strand = ((4, "name", "string"), (5, "score", "double")), 3


class VCFParser(RegionParser):
    """A variant is the one base at its POS, as in GMQL.

    With `true_span`, as for a VCF that is given no parser, it covers its REF, or reaches to END.
    """

    def __init__(self, true_span: bool = False) -> None:
        super().__init__(None, 0, 1, 1, None, VCF, "\t", "1-based", "vcf", "VCFParser")
        self.layout = self.layout._replace(spans_records=true_span)


class GTFParser(RegionParser):
    """Reads GTF and GFF3. `attributes` are keys of the ninth column, or a dict of their types.

    The values of a key that a line repeats are joined by commas.
    """

    def __init__(self, attributes: Iterable[str] | Mapping[str, str] = ()) -> None:
        super().__init__(None, 0, 3, 4, 6, _gtf_fields(attributes), "\t", "1-based", "gtf", "GTF")


def _from_schema(schema: gdm.SchemaFile) -> RegionParser:
    if schema.format == "gtf":
        extra = {name: kind for name, kind in schema.fields if name.lower() not in GTF_COLUMNS}
        return RegionParser(None, 0, 3, 4, 6, _gtf_fields(extra), "\t", schema.system, "gtf")
    if schema.format == "vcf":
        fields = [(position, *field) for position, field in enumerate(schema.fields)][2:]
        return RegionParser(None, 0, 1, 1, None, fields, "\t", schema.system, "vcf")
    listed = list(schema.fields)
    for position, coordinate in enumerate(["chr", "start", "stop"]):
        if not any(name.lower() in ALIASES[coordinate] for name, _ in listed):
            listed.insert(position, (coordinate, "string"))
    chromosome, start, stop, strand = coordinates = [
        next((at for at, (name, _) in enumerate(listed) if name.lower() in aliases), None)
        for aliases in ALIASES.values()
    ]
    fields = [(at, *field) for at, field in enumerate(listed) if at not in coordinates]
    parser = RegionParser(None, chromosome, start, stop, strand, fields, "\t", schema.system, "tab")
    parser.layout = parser.layout._replace(has_null_texts=schema.is_ours)
    return parser


def _gtf_fields(attributes: Iterable[str] | Mapping[str, str]) -> Fields:
    if not isinstance(attributes, Mapping):
        attributes = dict.fromkeys(names_in(attributes, "attributes"), "string")
    return [*GTF, *((GTF_ATTRIBUTES, key, kind) for key, kind in attributes.items())]


def _columns(fields: Fields, file_format: str) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for field in fields:
        if not (isinstance(field, tuple | list) and len(field) == 3 and isinstance(field[1], str)):
            raise QueryError(f"otherPos is a list of (position, name, type), but has {field!r}")
        position, name, kind = field
        column = Column(_position(position, f"the position of {name}"), Kind.named(kind))
        if file_format == "gtf" and position >= GTF_ATTRIBUTES:
            column = Column(GTF_ATTRIBUTES, column.kind, name, is_optional=True)
        elif file_format == "vcf" and position >= VCF[-1][0]:  # a file of sites has no samples
            column = column._replace(is_optional=True)
        columns[free_name(name, columns)] = column
    return columns


def _position(position: object, what: str) -> int:
    if not (isinstance(position, numbers.Integral) and 0 <= int(position) < MOST_COLUMNS):
        raise QueryError(f"{what} must be the number of a column, from 0, not {position!r}")
    return int(position)
