"""Whether a FASTA file is the reference that a CRAM header describes."""

import hashlib
import string
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader

_UPPER_CASE = bytes.maketrans(string.ascii_lowercase.encode(), string.ascii_uppercase.encode())
_SPACES = string.whitespace.encode()
_STEP = 1 << 22


def locate_contigs(header: SamHeader, reference: Path, cram: str) -> list[range]:
    """The bytes of the FASTA file that hold each contig, which must be there at its full length."""
    entries = _read_fai(reference)
    places = []
    for name, length in zip(header.contigs.names, header.contigs.lengths.tolist(), strict=True):
        if name not in entries:
            raise InputError(f"{cram}: contig {name} is not in the reference, {reference}")
        found, start, line_bases, line_bytes = entries[name]
        if found != length:
            raise InputError(
                f"{cram}: contig {name} has {length:,} bases, but {found:,} in {reference}"
            )
        lines, rest = divmod(length, line_bases)
        places.append(range(start, start + lines * line_bytes + rest))
    return places


def with_checksums(header: SamHeader, reference: Path, cram: str, threads: int = 1) -> SamHeader:
    """The header with M5 for each contig. One that it has already must be the reference's."""
    places = locate_contigs(header, reference, cram)
    with ThreadPoolExecutor(threads) as pool:
        checksums = pool.map(partial(_checksum, reference), places)
        contigs = zip(header.records("SQ"), checksums, strict=True)

    def completed(line: str) -> str:
        contig, checksum = next(contigs)
        if contig.get("M5", checksum).lower() != checksum:
            raise InputError(
                f"{cram}: contig {contig['SN']} has other bases in {reference}"
                f" (M5 is {checksum} there, not {contig['M5']})"
            )
        return line if "M5" in contig else f"{line}\tM5:{checksum}"

    return SamHeader(tuple(completed(x) if x.startswith("@SQ\t") else x for x in header.lines))


def _read_fai(reference: Path) -> dict[str, tuple[int, ...]]:
    fai = Path(f"{reference}.fai")
    if not fai.is_file():
        raise InputError(f"{fai}: no such file; make it with `samtools faidx`")
    rows = (line.split("\t") for line in fai.read_text(errors="replace").splitlines())
    return {name: tuple(map(int, numbers[:4])) for name, *numbers in rows}


def _checksum(reference: Path, place: range) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    with reference.open("rb") as file:
        file.seek(place.start)
        for start in place[::_STEP]:
            digest.update(file.read(min(_STEP, place.stop - start)).translate(_UPPER_CASE, _SPACES))
    return digest.hexdigest()
