"""The places at which a gzip file can be entered.

Their windows take hundreds of megabytes for a genome's FASTQ, so they stay in a file, from which
each reader takes the one that it needs.
"""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from isal import igzip, isal_zlib

from gpfdask.formats.inflate import GZIP, LIBRARY, TRIAL_BYTES, Inflater, likely_blocks
from gpfdask.storage.files import write_whole
from gpfdask.waits import open_metered

LEAST_SPACING = 1 << 20  # compressed bytes
COPIED_SPACING = 1 << 23  # where the text is copied, only a resumed run enters the file
MOST_POINTS = 8192


class AccessPoint(NamedTuple):
    byte: int = 0  # of the file
    offset: int = 0  # in the text
    store: Path | None = None  # which holds its window; the start of the file needs none
    place: int = 0  # in the store
    size: int = 0

    def inflater(self) -> Inflater:
        if self.store is None:
            return Inflater()
        with open_metered(self.store) as store:
            store.seek(self.place)
            window = isal_zlib.decompress(store.read(self.size), GZIP)
        return Inflater(window)


class Indexer:
    """Inflates a file from a byte on, and notes access points on the way."""

    def __init__(
        self, path: Path, scratch: Path, byte: int = 0, window: bytes | None = None, copied: int = 0
    ) -> None:
        self.inflater = Inflater(window)
        self._points: list[AccessPoint] = []
        self._byte, self._copied = byte, copied
        self._spacing = max(path.stat().st_size // MOST_POINTS, LEAST_SPACING)
        self._store, self._windows = scratch / f"{uuid.uuid4().hex}.windows", bytearray()
        if window:
            self._add(byte, 0, window)
        else:
            self._points.append(AccessPoint())

    def inflated(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        for piece in pieces:
            spacing = max(self._spacing, COPIED_SPACING * (self.inflater.size < self._copied))
            is_due = self._byte - self._points[-1].byte >= spacing
            start = next(likely_blocks(piece), len(piece)) if is_due else len(piece)
            yield from self.inflater.feed(piece[:start])
            if start < len(piece):
                yield from self._try_point(self._byte + start, piece[start:])
            self._byte += len(piece)

    def saved_points(self) -> tuple[AccessPoint, ...]:
        """Their offsets count from where the indexer began."""
        if self._windows:
            write_whole(self._store, bytes(self._windows))
        return tuple(self._points)

    def _try_point(self, byte: int, piece: bytes) -> Iterator[bytes]:
        """A block is a true one if entering there gives the text that reading on does."""
        offset, window = self.inflater.size, self.inflater.window
        yield (text := b"".join(self.inflater.feed(piece)))
        with suppress(LIBRARY.error):
            trial = b"".join(Inflater(window).feed(piece[:TRIAL_BYTES]))
            if len(trial) >= TRIAL_BYTES // 2 and text.startswith(trial):
                self._add(byte, offset, window)

    def _add(self, byte: int, offset: int, window: bytes) -> None:
        packed = igzip.compress(window, 1)  # for its checksum too
        self._points.append(AccessPoint(byte, offset, self._store, len(self._windows), len(packed)))
        self._windows += packed
