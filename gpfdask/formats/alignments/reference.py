"""Whether a FASTA file is the reference that a CRAM header describes.

A contig that the FASTA lacks is left alone here: it only matters if reads lie on it.
"""

import hashlib
import string
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader

_UPPER_CASE = bytes.maketrans(string.ascii_lowercase.encode(), string.ascii_uppercase.encode())
_SPACES = string.whitespace.encode()
_STEP = 1 << 22


def contig_names(reference: Path | None) -> set[str]:
    return set(_read_fai(reference)) if reference else set()


def with_checksums(header: SamHeader, reference: Path, cram: str, threads: int = 1) -> SamHeader:
    """The header with M5 for each contig. One that it has already must be the reference's."""
    places = _locate_contigs(header, reference, cram)
    shares = [list(places.items())[first::threads] for first in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        checksums = dict(chain.from_iterable(pool.map(partial(_checksums, reference), shares)))
    contigs = iter(header.records("SQ"))

    def completed(line: str) -> str:
        contig = next(contigs)
        checksum, stated = checksums.get(contig["SN"]), contig.get("M5")
        if checksum and stated and stated.lower() != checksum:
            raise InputError(
                f"{cram}: contig {contig['SN']} has other bases in {reference}"
                f" (M5 is {checksum} there, not {stated})"
            )
        return f"{line}\tM5:{checksum}" if checksum and not stated else line

    return SamHeader(tuple(completed(x) if x.startswith("@SQ\t") else x for x in header.lines))


def _locate_contigs(header: SamHeader, reference: Path, cram: str) -> dict[str, range]:
    """The bytes of the FASTA file that hold each contig, whose length must be the header's."""
    entries, places = _read_fai(reference), {}
    for name, length in zip(header.contigs.names, header.contigs.lengths.tolist(), strict=True):
        if name not in entries:
            continue
        found, start, line_bases, line_bytes = map(int, entries[name].split("\t")[:4])
        if found != length:
            raise InputError(
                f"{cram}: contig {name} has {length:,} bases, but {found:,} in {reference}"
            )
        lines, rest = divmod(length, line_bases)
        places[name] = range(start, start + lines * line_bytes + rest)
    return places


def _read_fai(reference: Path) -> dict[str, str]:
    """The rest of each contig's line. Without this file, htslib would write one there."""
    fai = Path(f"{reference}.fai")
    if not fai.is_file():
        raise InputError(f"{fai}: no such file; make it with `samtools faidx`")
    rows = (line.partition("\t") for line in fai.read_text(errors="replace").splitlines())
    return {name: rest for name, _, rest in rows}


def _checksums(reference: Path, places: list[tuple[str, range]]) -> list[tuple[str, str]]:
    with reference.open("rb") as file:
        return [(name, _checksum(file, place)) for name, place in places]


def _checksum(file: BinaryIO, place: range) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    file.seek(place.start)
    for start in place[::_STEP]:
        digest.update(file.read(min(_STEP, place.stop - start)).translate(_UPPER_CASE, _SPACES))
    return digest.hexdigest()
