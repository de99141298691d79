"""The reference. It is checked once, and kept as a clean copy that every worker maps."""

import codecs
import functools
import hashlib
import json
import mmap
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.files import PathLike, existing
from gpfdask.formats.derived import Derived
from gpfdask.formats.header import Contigs, SamHeader
from gpfdask.formats.text import open_binary
from gpfdask.reads.genome import Genome

LONGEST_CONTIG = 2**31 - 1  # SAM's limit
NUCLEOTIDES = b"ACGTNMRWSYKVHDB"
UPPER_CASE = bytes.maketrans(NUCLEOTIDES.lower() + b"Uu", NUCLEOTIDES + b"TT")
CONTIG_NAME = re.compile(r"(?![*=])[!-+\--;=?-~]+")  # what both SAM and VCF can hold


class Contig(NamedTuple):
    name: str
    description: str
    length: int
    offset: int  # of its first base in the clean copy
    md5: str


@dataclass(frozen=True)
class Reference:
    """A handle that is cheap to send; each process loads what it stands for once."""

    path: Path
    folder: Path
    checksum: int

    @staticmethod
    def open(path: PathLike) -> "Reference":
        path = existing(path)
        copy = Derived(path, "genome")
        folder = copy.ensure(functools.partial(_write_copy, path))
        return Reference(path, folder, copy.checksum(folder))

    @property
    def fasta(self) -> Path:
        """The clean copy: upper case, one line a contig, with a .fai beside it."""
        return self.folder / "genome.fa"

    @property
    def contigs(self) -> dict[str, Contig]:
        return _load(self)[0]

    @property
    def genome(self) -> Genome:
        return _load(self)[1]

    @property
    def header(self) -> SamHeader:
        records = ({"SN": c.name, "LN": c.length, "M5": c.md5} for c in self.contigs.values())
        return SamHeader().with_sort_order("unsorted").with_records("SQ", records)

    def genome_for(self, contigs: Contigs) -> Genome:
        """The genome, with its contigs numbered as in a header that has passed `check`."""
        known = self.contigs
        starts = np.array([known[name].offset for name in contigs.names], np.int64)
        return Genome(self.genome.bases, starts, contigs.lengths)

    def check(self, header: SamHeader, source: object) -> None:
        """Refuse a file that was made with another reference."""
        known = self.contigs
        for record in header.records("SQ"):
            name, contig = record["SN"], known.get(record["SN"])
            if contig is None:
                cause = f"its contig '{name}' is not there{self.naming_hint([name])}"
            elif int(record["LN"]) != contig.length:
                cause = f"'{name}' has {int(record['LN']):,} bases, against {contig.length:,}"
            elif record.get("M5", contig.md5).lower() != contig.md5:
                cause = f"the bases of '{name}' differ, by their M5 checksum"
            else:
                continue
            raise InputError(f"{source} was made with another reference than {self.path}: {cause}")

    def naming_hint(self, names: Iterable[str]) -> str:
        """Says so if the prefix "chr" is all that tells the names from ours."""
        for name in names:
            for ours in (f"chr{name}", name.removeprefix("chr")):
                if ours != name and ours in self.contigs:
                    return f"; '{name}' and '{ours}' differ only by the prefix 'chr'"
        return ""


def most_bases(path: PathLike) -> int:
    """A bound from the file's size, for planning before it is read."""
    path = existing(path)
    return path.stat().st_size * (
        4 if path.suffix.lower() in (".gz", ".bgz", ".bz2", ".xz", ".zst") else 1
    )


@functools.lru_cache(4)
def _load(reference: Reference) -> tuple[dict[str, Contig], Genome]:
    contigs = [Contig(*row) for row in json.loads((reference.folder / "contigs.json").read_bytes())]
    with reference.fasta.open("rb") as file:
        bases = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
    starts = np.array([contig.offset for contig in contigs], np.int64)
    lengths = np.array([contig.length for contig in contigs], np.int64)
    return {contig.name: contig for contig in contigs}, Genome(bases, starts, lengths)


def _write_copy(path: Path, folder: Path) -> None:
    contigs: dict[str, Contig] = {}
    with (folder / "genome.fa").open("wb") as copy:
        for line_number, title, bases in _entries(path):
            name, description = [*title.split(maxsplit=1), "", ""][:2]
            if cause := _fault(name, bases, contigs):
                raise InputError(f"{path}, line {line_number}: {cause}")
            copy.write(f">{name}\n".encode())
            md5 = hashlib.md5(bases, usedforsecurity=False).hexdigest()
            contigs[name] = Contig(name, description, len(bases), copy.tell(), md5)
            copy.writelines([bases, b"\n"])
    if not contigs:
        raise InputError(f"{path}: not a FASTA file: it is empty")
    (folder / "genome.fa.fai").write_text("".join(map(_index_line, contigs.values())))
    (folder / "contigs.json").write_text(json.dumps(list(contigs.values())))


def _index_line(contig: Contig) -> str:
    name, length = contig.name, contig.length
    return f"{name}\t{length}\t{contig.offset}\t{length}\t{length + 1}\n"


def _entries(path: Path) -> Iterator[tuple[int, str, bytearray]]:
    """The line number, title and upper-case bases of each contig."""
    start, title, bases = 0, "", bytearray()
    with open_binary(path) as file:
        for number, line in enumerate(file, 1):
            line = line.removeprefix(codecs.BOM_UTF8) if number == 1 else line
            if line.startswith(b">"):
                if start:
                    yield start, title, bases.translate(UPPER_CASE, b" \t\r\n")
                start, title, bases = number, line[1:].decode(errors="replace").strip(), bytearray()
            elif start:
                bases += line
            elif line.strip():
                guess = "it looks like FASTQ" if line[:1] == b"@" else "it should start with '>'"
                raise InputError(f"{path}, line {number}: not a FASTA file: {guess}")
    if start:
        yield start, title, bases.translate(UPPER_CASE, b" \t\r\n")


def _fault(name: str, bases: bytearray, earlier: dict[str, Contig]) -> str | None:
    if not CONTIG_NAME.fullmatch(name):
        return f"{name[:80]!r} cannot name a contig in SAM and VCF; use ASCII without , < or >"
    if name in earlier:
        return f"a second contig is named '{name}'"
    if not bases:
        return f"contig '{name}' has no bases"
    if strange := bases.translate(None, NUCLEOTIDES):
        place = bases.index(strange[0]) + 1
        return f"contig '{name}' has {chr(strange[0])!r} at position {place:,}, which is not a base"
    if len(bases) > LONGEST_CONTIG:
        return f"contig '{name}' is longer than {LONGEST_CONTIG:,} bases, the limit of SAM"
    return None
