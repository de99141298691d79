"""Tells whether a file that we wrote is still as we left it."""

import zlib
from pathlib import Path
from typing import BinaryIO, NamedTuple

PIECE, MOST_PIECES = 1 << 20, 64


class Stamp(NamedTuple):
    """A file's size, date and checksum. Records of gpfdask 0.2.0 have no checksum."""

    bytes: int
    modified: float
    crc32: int | None = None

    @staticmethod
    def of(path: Path) -> "Stamp":
        status = path.stat()
        return Stamp(status.st_size, status.st_mtime, checksum(path))

    def is_untouched(self, path: Path) -> bool:
        """Whether the file has this size and date. Nothing is read."""
        return self._has_size(path) and path.stat().st_mtime == self.modified

    def matches(self, path: Path) -> bool:
        """Whether the file is known to be the same, even if copying has given it a new date."""
        if self.is_untouched(path):
            return True
        return self.crc32 is not None and self._has_size(path) and checksum(path) == self.crc32

    def may_match(self, path: Path) -> bool:
        """As `matches`, but where there is no checksum, the size is enough."""
        return self._has_size(path) if self.crc32 is None else self.matches(path)

    def _has_size(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_size == self.bytes


def checksum(path: Path) -> int:
    with path.open("rb") as file:
        return checksum_of(file, path.stat().st_size)


def checksum_of(file: BinaryIO, size: int) -> int:
    """The CRC-32 of a file or, above 64 MiB, of 64 MiB that are spread from end to end.

    Outputs of that size are compressed, so an edit moves all that follows it.
    """
    crc = 0
    if size <= PIECE * MOST_PIECES:
        starts = list(range(0, size, PIECE))
    else:
        starts = [(size - PIECE) * number // (MOST_PIECES - 1) for number in range(MOST_PIECES)]
    for start in starts:
        file.seek(start)
        crc = zlib.crc32(file.read(PIECE), crc)
    return crc
