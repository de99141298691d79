"""Sequences as BLAST+ takes them: names may repeat, and lower case may mean a mask."""

import codecs
import itertools
import string
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpfdask.blast.flags import Alphabet
from gpfdask.errors import InputError
from gpfdask.formats.fasta import NUCLEOTIDES
from gpfdask.formats.text import BLOCK, check_line_ends, open_binary

COMMENTS = (b";", b"#", b"!")
LAYOUT = (string.whitespace + string.digits + "-.").encode()  # numbered lines, and gaps
LETTERS = (string.ascii_letters + "*").encode()
BASES = NUCLEOTIDES + b"UX" + NUCLEOTIDES.lower() + b"ux"
PLAIN_BASES = b"ACGTUNacgtun"
MOST_STRAY = 0.1  # the share of letters that may belie an alphabet; over a third do in proteins
LEAST_TO_JUDGE, RECORDS_TO_JUDGE = 30, 1000  # a short peptide may look like DNA


class Record(NamedTuple):
    title: bytes
    letters: bytes


def read(path: Path) -> Iterator[Record]:
    """As for BLAST+, a sequence at the top of the file needs no title."""
    title, lines = None, list[bytes]()
    with open_binary(path) as file:
        check_line_ends(file.peek(BLOCK), path)
        for number, line in enumerate(file, 1):
            line = line.removeprefix(codecs.BOM_UTF8).strip()
            if line.startswith(b">"):
                if title is not None or lines:
                    yield Record(title or b"", b"".join(lines))
                title, lines = line[1:], []
            elif line and not line.startswith(COMMENTS):
                try:
                    lines.append(_letters(line))
                except ValueError as cause:
                    raise InputError(f"{path}, line {number}: not a FASTA file: {cause}") from None
    if title is not None or lines:
        yield Record(title or b"", b"".join(lines))


def from_mapping(sequences: Mapping[str, str]) -> Iterator[Record]:
    for title, letters in sequences.items():
        try:
            yield Record(str(title).encode(), _letters(str(letters).encode()))
        except ValueError as cause:
            raise InputError(f"query '{title}': {cause}") from None


def checked(records: Iterable[Record], alphabet: Alphabet, origin: object) -> Iterator[Record]:
    """BLAST+ would drop the letters of the wrong alphabet, and search with the rest."""
    records = iter(records)
    first = list(itertools.islice(records, RECORDS_TO_JUDGE))
    if alphabet == "prot" and _are_bases(first):
        raise InputError(f"{origin}: these are nucleotides, but the program needs proteins here")
    for number, record in enumerate(itertools.chain(first, records), 1):
        if alphabet == "nucl" and _strays(record, BASES) > MOST_STRAY * len(record.letters):
            raise InputError(
                f"{origin}, sequence {number} ('{name(record)}'): this is a protein,"
                " but the program needs nucleotides here"
            )
        yield record


def name(record: Record) -> str:
    return b"".join(record.title.split()[:1]).decode(errors="replace")


def _letters(line: bytes) -> bytes:
    letters = line.translate(None, LAYOUT)
    if strange := letters.translate(None, LETTERS):
        cause = f"{chr(strange[0])!r} is not a letter of a sequence"
        raise ValueError("it looks like FASTQ" if line.startswith(b"@") else cause)
    return letters


def _are_bases(records: list[Record]) -> bool:
    letters = sum(len(record.letters) for record in records)
    strays = sum(_strays(record, PLAIN_BASES) for record in records)
    return letters >= LEAST_TO_JUDGE and strays <= MOST_STRAY * letters


def _strays(record: Record, alphabet: bytes) -> int:
    return len(record.letters.translate(None, alphabet))
