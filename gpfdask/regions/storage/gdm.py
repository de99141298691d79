"""GDM folders: a schema, and for each sample a file of regions and a file of metadata."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from xml.etree import ElementTree

from gpfdask.errors import InputError
from gpfdask.regions.data.metadata import Metadata
from gpfdask.regions.data.schema import Kind, Schema
from gpfdask.storage.stores import StoredFile, listing, new_folder, read_bytes
from gpfdask.storage.urls import is_url

FILES, SCHEMA, META = "files", "schema.xml", ".meta"
NAMESPACE = "http://genomic.elet.polimi.it/entities"
TYPES = {Kind.TEXT: "STRING", Kind.REAL: "DOUBLE", Kind.WHOLE: "INTEGER", Kind.TRUTH: "INTEGER"}
COORDINATES = ("chr", "STRING"), ("left", "LONG"), ("right", "LONG"), ("strand", "CHAR")
NO_SAMPLE = re.compile(r"^[._]|\.(xml|schema|meta)$", re.IGNORECASE)
BESIDE_SAMPLES = re.compile(
    r"^((info|query|vocabulary)\.txt$|readme|license|thumbs\.db$)|(\.(tbi|csi|idx|md5?)|~)$",
    re.IGNORECASE,
)
OUR_MARK = b'<?gpfdask version="1"?>'  # ends a schema of ours; other readers of XML pass over it
REQUESTS = 16  # at a time, to an object store


class SampleFiles(NamedTuple):
    name: str
    regions: StoredFile | None  # a sample without regions may have only its metadata
    metadata: StoredFile | None


class Folder(NamedTuple):
    address: str
    schema: StoredFile | None
    samples: list[SampleFiles]

    @staticmethod
    def at(address: str) -> "Folder":
        files, folders = found = listing(address)
        if found.is_unfinished:
            return Folder(address, None, [])
        if FILES in folders:
            files = listing(f"{address}/{FILES}").files
        schemas = [SCHEMA, "test.schema", *(name for name in files if name.endswith(".schema"))]
        schema = next((files[name] for name in schemas if name in files), None)
        return Folder(address, schema, _samples(files))

    @property
    def files(self) -> list[StoredFile]:
        own = (file for sample in self.samples for file in (sample.regions, sample.metadata))
        return [file for file in (*own, self.schema) if file]

    def copy_to(self, address: str) -> None:
        with new_folder(address) as hidden:
            (hidden / FILES).mkdir()
            for file in self.files:
                file.copy_to(hidden / FILES / (SCHEMA if file is self.schema else file.name))


class SchemaFile(NamedTuple):
    format: str
    system: str
    fields: list[tuple[str, str]]  # names and types, in the order of the columns
    is_ours: bool  # then a text that is `null` is null; GMQL reads it as that word


def sample_name(number: int) -> str:
    return f"S_{number:05}.gdm"


def is_sample_name(name: str) -> bool:
    return bool(name) and name.isprintable() and "/" not in name and not NO_SAMPLE.search(name)


def read_schema(address: str) -> SchemaFile:
    try:
        root = ElementTree.fromstring(text := read_bytes(address).strip())
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{address}: the schema is not XML ({error})") from None
    schema = root if root.tag.endswith("gmqlSchema") else root.find(".//{*}gmqlSchema")
    if schema is None:
        raise InputError(f"{address}: the schema has no element gmqlSchema")
    fields = [((one.text or "").strip(), one.get("type", "")) for one in schema.findall("{*}field")]
    system = schema.get("coordinate_system", "default")
    return SchemaFile(schema.get("type", "tab").lower(), system, fields, OUR_MARK in text)


def schema_text(schema: Schema, name: str) -> bytes:
    root = ElementTree.Element("gmqlSchemaCollection", name=name, xmlns=NAMESPACE)
    inner = ElementTree.SubElement(root, "gmqlSchema", type="tab", coordinate_system="0-based")
    for field, type_name in (*COORDINATES, *((key, TYPES[kind]) for key, kind in schema.items())):
        if not field.isprintable():
            raise InputError(f"the field {field!r} cannot be written with that name")
        ElementTree.SubElement(inner, "field", type=type_name).text = field
    ElementTree.indent(root, "\t")
    return b"%b\n%b\n" % (ElementTree.tostring(root, "UTF-8", xml_declaration=True), OUR_MARK)


def read_metadata(samples: Sequence[SampleFiles]) -> list[Metadata]:
    if not any(sample.metadata and is_url(sample.metadata.address) for sample in samples):
        return list(map(_metadata_of, samples))
    with ThreadPoolExecutor(REQUESTS) as pool:
        return list(pool.map(_metadata_of, samples))


def metadata_text(metadata: Metadata) -> bytes:
    lines = sorted([f"{name}\t{value}\n" for name, values in metadata.items() for value in values])
    text = "".join(lines)
    if not text.count("\t") == text.count("\n") == len(lines) or "\r" in text:
        line = next(line for line in lines if len(re.findall("[\t\r\n]", line)) > 2)
        raise InputError(
            f"the metadata {line[:-1]!r} cannot be written: it has a tab or a line end"
        )
    return text.encode()


def _samples(files: dict[str, StoredFile]) -> list[SampleFiles]:
    metadata = {
        name.removesuffix(META): file
        for name, file in files.items()
        if name.endswith(META) and not NO_SAMPLE.search(name.removesuffix(META))
    }
    samples = []
    for name, file in files.items():
        if not NO_SAMPLE.search(name) and (name in metadata or not BESIDE_SAMPLES.search(name)):
            stems = [name, *(stem for stem in _stems(name) if stem not in files)]
            partner = next((metadata[stem] for stem in stems if stem in metadata), None)
            samples.append(SampleFiles(name, file, partner))
    paired = {sample.metadata for sample in samples}
    samples += [SampleFiles(name, None, one) for name, one in metadata.items() if one not in paired]
    return sorted(samples, key=lambda sample: sample.name)


def _stems(name: str) -> list[str]:
    """A file's name without its endings: of a.bed.gz, a.bed and then a."""
    return [name[:at] for at in reversed(range(len(name))) if name[at] == "."]


def _metadata_of(sample: SampleFiles) -> Metadata:
    if sample.metadata is None:
        return {"sampleID": (sample.name,)}
    address = sample.metadata.address
    try:
        text = read_bytes(address).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{address}, byte {error.start:,}: this is not UTF-8 text") from None
    values: dict[str, dict[str, None]] = {}
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if line.strip():
            name, tab, value = line.partition("\t")
            if not tab or "\t" in value.strip():
                cause = "expected an attribute, a tab and a value"
                raise InputError(f"{address}, line {number:,} ({line[:80]!r}): {cause}")
            values.setdefault(name.strip(), {})[value.strip()] = None
    return {name: tuple(distinct) for name, distinct in values.items()}
