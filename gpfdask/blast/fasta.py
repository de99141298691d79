"""Sequences as BLAST+ takes them: names may repeat, and lower case may mean a mask."""

import codecs
import itertools
import os
import re
import string
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpfdask.blast.flags import Alphabet
from gpfdask.errors import InputError
from gpfdask.formats.fasta import NUCLEOTIDES
from gpfdask.formats.text import check_encoding, check_line_ends, open_binary

COMMENTS = (b";", b"#", b"!")
LAYOUT = (string.whitespace + string.digits + ".").encode()
GAP = b"-"  # BLAST+ skips it in a query, but gives it a place in a subject
LETTERS = string.ascii_letters.encode() + b"*" + GAP
BASES = NUCLEOTIDES + b"UX" + NUCLEOTIDES.lower() + b"ux"
PLAIN_BASES = b"ACGTUNacgtun"
MOST_STRAY = 0.1  # the share of letters that may belie an alphabet; over a third do in proteins
LEAST_TO_JUDGE, ENOUGH_TO_JUDGE = 30, 100_000  # letters
# Not a file's name: a title, several lines, capitals, bases, or more letters than a word has.
PASTED = re.compile(r"\s*(>.*|\S.*\n.*\S|[A-Z*-]+|[acgtun]+|[A-Za-z*-]{30,})\s*", re.DOTALL)


class Record(NamedTuple):
    """A sequence of a FASTA file."""

    title: bytes
    letters: bytes

    @property
    def name(self) -> str:
        return b"".join(self.title.split()[:1]).decode(errors="replace")

    @property
    def length(self) -> int:
        """The number of its letters, without gaps."""
        return len(self.letters) - self.letters.count(GAP)

    def without_gaps(self) -> "Record":
        return Record(self.title, self.letters.replace(GAP, b""))


def read(path: Path) -> Iterator[Record]:
    with open_binary(path) as file:
        yield from parse(file, path)


def parse(lines: Iterable[bytes], origin: object) -> Iterator[Record]:
    """Read FASTA. As for BLAST+, the first sequence needs no title."""
    title, letters = None, bytearray()
    for number, line in enumerate(lines, 1):
        if number == 1:
            check_encoding(line, origin)
        check_line_ends(line, origin)
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        if line.startswith(b">"):
            if title is not None or letters:
                yield Record(title or b"", bytes(letters))
            title, letters = line[1:], bytearray()
        elif not line.startswith(COMMENTS):
            try:
                letters += _letters(line)
            except ValueError as cause:
                raise InputError(f"{origin}, line {number}: not a FASTA file: {cause}") from None
    if title is not None or letters:
        yield Record(title or b"", bytes(letters))


def is_pasted(query: object) -> bool:
    """Whether this is a sequence or FASTA itself. A mistyped path must not pass for a peptide."""
    if not isinstance(query, str) or os.path.lexists(query):
        return False
    return bool(PASTED.fullmatch(query))


def from_pairs(sequences: Iterable[tuple[Any, Any]]) -> Iterator[Record]:
    for title, letters in sequences:
        if pd.isna(letters) is True:  # whose text, "nan", would pass for a sequence
            raise InputError(f"query '{title}': its sequence is missing")
        try:
            yield Record(str(title).encode(), _letters(str(letters).encode()))
        except ValueError as cause:
            raise InputError(f"query '{title}': {cause}") from None


def checked(records: Iterable[Record], alphabet: Alphabet, origin: object) -> Iterator[Record]:
    """Refuse sequences of the wrong alphabet. BLAST+ would drop their letters, and go on."""
    return (_as_bases if alphabet == "nucl" else _as_proteins)(iter(records), origin)


def _letters(line: bytes) -> bytes:
    letters = line.translate(None, LAYOUT)
    if strange := letters.translate(None, LETTERS):
        cause = f"{chr(strange[0])!r} is not a letter of a sequence"
        raise ValueError("it looks like FASTQ" if line.startswith(b"@") else cause)
    return letters


def _as_bases(records: Iterator[Record], origin: object) -> Iterator[Record]:
    for number, record in enumerate(records, 1):
        if _strays(record, BASES) > MOST_STRAY * record.length:
            raise InputError(
                f"{origin}, sequence {number} ('{record.name}'): this is a protein,"
                " but the program needs nucleotides here"
            )
        yield record


def _as_proteins(records: Iterator[Record], origin: object) -> Iterator[Record]:
    """Refuse nucleotides. One peptide may look like DNA, so the first are judged together."""
    first, letters = [], 0
    while letters < ENOUGH_TO_JUDGE and (record := next(records, None)):
        first.append(record)
        letters += record.length
    strays = sum(_strays(record, PLAIN_BASES) for record in first)
    if letters >= LEAST_TO_JUDGE and strays <= MOST_STRAY * letters:
        raise InputError(f"{origin}: these are nucleotides, but the program needs proteins here")
    return itertools.chain(first, records)


def _strays(record: Record, alphabet: bytes) -> int:
    return len(record.letters.translate(None, alphabet + GAP))
