"""The reference. It is checked once, and kept as a clean copy that every worker maps."""

import codecs
import functools
import hashlib
import itertools
import json
import mmap
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from gpfdask.errors import InputError
from gpfdask.formats import contig_names
from gpfdask.formats.contig_synonyms import Synonyms
from gpfdask.formats.header import Contigs, SamHeader
from gpfdask.formats.text import BLOCK, check_line_ends, open_binary
from gpfdask.reads.genome import Genome
from gpfdask.storage.derived import Derived
from gpfdask.storage.files import PathLike, existing

LONGEST_CONTIG = 2**31 - 1  # SAM's limit
MOST_CONTIGS = 2_000_000
NUCLEOTIDES = b"ACGTNMRWSYKVHDB"
UPPER_CASE = bytes.maketrans(NUCLEOTIDES.lower() + b"Uu", NUCLEOTIDES + b"TT")
TITLE = re.compile(rb">(?<![^\n]>)(.*)")  # as ^>, but found many times faster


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
        copy = clean_copy(path)
        folder = copy.ensure(functools.partial(_write_copy, path))
        reference = Reference(path, folder, copy.checksum(folder))
        contig_names.check_for_sam(reference.contigs, path)  # an older copy may have any
        return reference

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
    def synonyms(self) -> Synonyms:
        """Finds its contigs by the names that other files have for them."""
        return _synonyms(self)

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
                hint = self._renaming_hint(name, int(record["LN"]))
                cause = f"its contig '{name}' is not there{hint}"
            elif int(record["LN"]) != contig.length:
                cause = f"'{name}' has {int(record['LN']):,} bases, against {contig.length:,}"
            elif record.get("M5", contig.md5).strip().lower() != contig.md5:
                cause = f"the bases of '{name}' differ, by their M5 checksum"
            else:
                continue
            raise InputError(f"{source} was made with another reference than {self.path}: {cause}")

    def _renaming_hint(self, name: str, length: int) -> str:
        if ours := self.synonyms.find(name, length).name:
            return f"; if it is '{ours}', rename it {contig_names.IN_HEADER}"
        return ""


def clean_copy(path: Path) -> Derived:
    return Derived(path, "genome", size=path.stat().st_size * 9 // 10)  # at least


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


@functools.lru_cache(4)
def _synonyms(reference: Reference) -> Synonyms:
    return Synonyms(Contigs(tuple(reference.contigs), reference.genome.lengths))


def _write_copy(path: Path, folder: Path) -> None:
    contigs: dict[str, Contig] = {}
    with (folder / "genome.fa").open("wb") as copy:
        for (line, title), pieces in itertools.groupby(_pieces(path), operator.itemgetter(0)):
            name, description = [*title.split(maxsplit=1), "", ""][:2]
            place = f"{path}, line {line}"
            _check_name(name, contigs, place)
            copy.write(f">{name}\n".encode())
            offset, bases = copy.tell(), (bases for _, bases in pieces)
            length, md5 = _copy_bases(bases, copy, f"{place}: contig '{name}'")
            contigs[name] = Contig(name, description, length, offset, md5)
    if not contigs:
        raise InputError(f"{path}: not a FASTA file: it is empty")
    (folder / "genome.fa.fai").write_text("".join(map(_index_line, contigs.values())))
    (folder / "contigs.json").write_text(json.dumps(list(contigs.values())))


def _index_line(contig: Contig) -> str:
    name, length = contig.name, contig.length
    return f"{name}\t{length}\t{contig.offset}\t{length}\t{length + 1}\n"


def _pieces(path: Path) -> Iterator[tuple[tuple[int, str], bytes]]:
    """Upper-case bases, a block at most, with the line number and the text of their title."""
    entry, line = None, 1
    for title, text in _titles_and_texts(path):
        if title is not None:
            entry = line, title.decode(errors="replace").strip()
        if entry:
            yield entry, text.translate(UPPER_CASE, b" \t\r\n")
        elif start := text.lstrip()[:1]:
            guess = "it looks like FASTQ" if start == b"@" else "it should start with '>'"
            line += text.count(b"\n", 0, text.index(start))
            raise InputError(f"{path}, line {line}: not a FASTA file: {guess}")
        line += text.count(b"\n")


def _titles_and_texts(path: Path) -> Iterator[tuple[bytes | None, bytes]]:
    """Yield each title with the text after it. The text at the start of a block has None."""
    with open_binary(path) as file:
        check_line_ends(file.peek(BLOCK), path)
        while block := file.read(BLOCK) + file.readline(BLOCK):
            parts = TITLE.split(block.removeprefix(codecs.BOM_UTF8))
            yield from zip([None, *parts[1::2]], parts[::2], strict=True)


def _check_name(name: str, earlier: dict[str, Contig], place: str) -> None:
    if not name:
        raise InputError(f"{place}: '' cannot name a contig; a name must follow the '>'")
    contig_names.check_for_sam([name], place)
    if name in earlier:
        raise InputError(f"{place}: a second contig is named '{name}'")
    if len(earlier) == MOST_CONTIGS:
        raise InputError(f"{place}: there are over {MOST_CONTIGS:,} contigs; is this a reference?")


def _copy_bases(pieces: Iterable[bytes], copy: BinaryIO, contig: str) -> tuple[int, str]:
    """Write one line. Return its length and its checksum."""
    length, md5 = 0, hashlib.md5(usedforsecurity=False)
    for bases in pieces:
        if strange := bases.translate(None, NUCLEOTIDES):
            letter, at = chr(strange[0]), length + bases.index(strange[0]) + 1
            raise InputError(f"{contig} has {letter!r} at position {at:,}, which is not a base")
        if (length := length + len(bases)) > LONGEST_CONTIG:
            raise InputError(f"{contig} is longer than {LONGEST_CONTIG:,} bases, the limit of SAM")
        md5.update(bases)
        copy.write(bases)
    if not length:
        raise InputError(f"{contig} has no bases")
    copy.write(b"\n")
    return length, md5.hexdigest()
