"""Headers as the three formats store them."""

import struct

from gpfdask.formats.header import SamHeader

BAM_MAGIC = b"BAM\1"


def to_text(header: SamHeader) -> bytes:
    return str(header).encode(errors="surrogateescape")


def to_bam(header: SamHeader) -> bytes:
    """The text, and then the contigs once more."""
    names, lengths = header.contigs
    contigs = (
        _sized(name.encode() + b"\0") + struct.pack("<I", length)
        for name, length in zip(names, lengths.tolist(), strict=True)
    )
    return b"".join([BAM_MAGIC, _sized(to_text(header)), struct.pack("<I", len(names)), *contigs])


def _sized(text: bytes) -> bytes:
    return struct.pack("<I", len(text)) + text
