"""Headers as bytes, and the checks that a file's header must pass."""

import functools
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gpfdask.errors import InputError
from gpfdask.formats.header import SamHeader, name_faults

MAX_CONTIG_LENGTH = (1 << 31) - 1

_LINE = re.compile(r"@(CO|[A-Za-z]{2}(\t|$))")
_CONTIG_NAME = re.compile(r"[!-~]+")
_LENGTH = re.compile(r"\+?[0-9]{1,20}")


def to_bytes(text: object) -> bytes:
    """Bytes that are not UTF-8 go out as they came in."""
    return str(text).encode(errors="surrogateescape")


def parse(text: bytes, path: Path) -> SamHeader:
    """A sound header. Its text ends at a zero, with which some writers pad it."""
    header = SamHeader.parse(text.partition(b"\0")[0].decode(errors="surrogateescape"))
    return checked(header, path)


def checked(header: SamHeader, path: Path) -> SamHeader:
    for cause in _faults(header):
        raise InputError(f"{path}: {cause}")
    return header


@functools.lru_cache(2)  # each chunk and part asks, and there may be 100,000 contigs
def bare(header: SamHeader, **contig_fields: str) -> SamHeader:
    """All that htslib needs to convert records: the contigs and the read groups, by name.

    Without M5 and UR, it has nothing by which to look for a reference elsewhere, the network
    included. Nor can it stumble over a line that gpfdask would only pass on.
    """
    names, lengths = header.contigs
    more = "".join(f"\t{key}:{value}" for key, value in contig_fields.items())
    contigs = (
        f"@SQ\tSN:{name}\tLN:{length}{more}"
        for name, length in zip(names, lengths.tolist(), strict=True)
    )
    groups = (f"@RG\tID:{group['ID']}" for group in header.read_groups)
    return SamHeader(("@HD\tVN:1.6", *contigs, *groups))


def _faults(header: SamHeader) -> Iterator[str]:
    for line in header.lines:
        if not _LINE.match(line):
            yield f"{line[:40]!r} is not a header line of SAM, BAM or CRAM"
    contigs = header.records("SQ")
    for number, contig in enumerate(contigs, 1):
        name, length = contig.get("SN", ""), contig.get("LN", "")
        if not _CONTIG_NAME.fullmatch(name):
            yield f"@SQ line {number} has no printable name (SN)"
        if not (_LENGTH.fullmatch(length) and 1 <= int(length) <= MAX_CONTIG_LENGTH):
            yield f"contig {name} needs a length (LN) from 1 to {MAX_CONTIG_LENGTH:,}"
    for name, count in Counter(contig["SN"] for contig in contigs).items():
        if count > 1:
            yield f"contig {name} is in the header {count} times"
    for number, group in enumerate(header.read_groups, 1):
        if not group.get("ID"):
            yield f"@RG line {number} has no ID"
        for cause in name_faults(group):
            yield f"{cause}; rename it with `samtools reheader` or `samtools addreplacerg`"
