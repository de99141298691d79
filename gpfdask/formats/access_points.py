"""The places at which a gzip file can be entered, each with the 32 kB of text before it.

Those texts take over a gigabyte for a genome's FASTQ, so they stay in a file, from which each
reader takes the few that it needs. rapidgzip reads and writes the index format of indexed_gzip.
"""

import io
import struct
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rapidgzip import RapidgzipFile

from gpfdask.files import write_whole
from gpfdask.reads.ragged import Array

HEADER = struct.Struct("<7sQQIII")  # magic, two sizes of the file, spacing, window, points
POINT = np.dtype([("byte", "<u8"), ("offset", "<u8"), ("bits", "u1"), ("has_window", "u1")])
WINDOW = 1 << 15


@dataclass(frozen=True)
class AccessPoints:
    path: Path  # of the whole index
    header: tuple[bytes | int, ...]  # less the number of points
    points: Array
    checksums: Array  # of the windows

    @staticmethod
    def of(gzip: Path, scratch: Path, threads: int) -> "AccessPoints":
        path = scratch / f"{uuid.uuid4().hex}.gzindex"
        with RapidgzipFile(str(gzip), threads) as file:
            file.export_index(whole := io.BytesIO())
        write_whole(path, content := whole.getvalue())
        *header, count = HEADER.unpack_from(content)
        points = np.frombuffer(content, POINT, count, HEADER.size).copy()
        starts = range(HEADER.size + points.nbytes, len(content), WINDOW)
        checksums = [zlib.crc32(content[start : start + WINDOW]) for start in starts]
        return AccessPoints(path, tuple(header), points, np.array(checksums, np.uint32))

    def index_for(self, start: int, end: int) -> bytes:
        """An index that serves only for the text between two offsets."""
        offsets = self.points["offset"]
        first = max(int(np.searchsorted(offsets, start, "right")) - 1, 1)
        last = int(np.searchsorted(offsets, end, "right")) + 1
        points = np.concatenate([self.points[:1], self.points[first:last]])
        windows = np.cumsum(np.r_[0, self.points["has_window"]], dtype=np.int64)
        numbers = [*range(windows[1]), *range(windows[first], windows[min(last, len(offsets))])]
        texts = b"".join(map(self._window, numbers))
        return HEADER.pack(*self.header, len(points)) + points.tobytes() + texts

    def is_whole(self) -> bool:
        try:
            return all(map(self._window, range(len(self.checksums))))
        except OSError:
            return False

    def _window(self, number: int) -> bytes:
        with self.path.open("rb") as index:
            index.seek(HEADER.size + self.points.nbytes + number * WINDOW)
            if zlib.crc32(window := index.read(WINDOW)) != self.checksums[number]:
                raise OSError(f"{self.path} is damaged")
        return window
