"""Reads and downloads remote files, and goes on where a dropped connection left off."""

import errno
import ftplib
import hashlib
import io
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from gpfdask.errors import DiskFullError, GpfdaskError
from gpfdask.storage.connections import Connection, Version, changed, connect
from gpfdask.storage.files import naming_full_disk, size_text
from gpfdask.storage.urls import Options, explaining

Result = TypeVar("Result")

# The seconds before each further attempt, while no byte comes. A file that has never answered
# gets fewer, since its address is most likely misspelt.
PAUSES, FIRST_PAUSES = (0, 1, 2, 4, 8, 15, 30), (0, 1)
DOWNLOAD_BYTES = 1 << 26
REFUSALS = GpfdaskError, FileNotFoundError, PermissionError, ftplib.error_perm
MISTAKES = ImportError, ValueError, TypeError, NotImplementedError


class RemoteFile(io.RawIOBase):
    """A binary file at a URL. It raises only InputErrors, and never mixes two versions.

    Say if the reader `jumps` about in it, as HDF5 does; otherwise it is read as one stream.
    """

    _end: int | None = None  # of the bytes to ask for

    def __init__(self, address: str, options: Options = None, jumps: bool = False) -> None:
        self._connection: Connection | None = None
        self._connect = lambda start: connect(address, start, options, jumps, self._end)
        self._address, self._position = address, 0
        self._connection = self._insisting(lambda: self._connect(0), FIRST_PAUSES)
        self.version = self._connection.version

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self.version.size is not None

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.version.size or 0)[whence]
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        if size is None or size < 0:
            return self.readall()
        if not size or (self.version.size is not None and self._position >= self.version.size):
            return b""
        data = self._insisting(lambda: self._read(size), PAUSES)
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(DOWNLOAD_BYTES), b""))

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _read(self, count: int) -> bytes:
        connection = self._connected()
        while True:  # what lies before the position is dropped, if a server can only start at 0
            behind = self._position - connection.position
            data = connection.read(min(behind, DOWNLOAD_BYTES) or count)
            if not data and (self.version.size is not None or behind):
                raise ConnectionError("the connection keeps ending before the file does")
            if not data or connection.position > self._position:
                return data[len(data) - (connection.position - self._position) :]

    def _connected(self) -> Connection:
        if self._connection and self._connection.position != self._position:
            if self._connection.can_jump:
                self._connection.position = self._position
            else:
                self._disconnect()
        if not self._connection:
            connection = self._connect(self._position)
            if connection.version != self.version:
                connection.close()
                raise changed(self._address)
            self._connection = connection
        return self._connection

    def _insisting(self, attempt: Callable[[], Result], pauses: tuple[float, ...]) -> Result:
        with explaining(self._address):
            for pause in pauses:
                try:
                    return attempt()
                except Exception as error:
                    if _is_final(error):
                        raise
                self._disconnect()
                time.sleep(pause)
            return attempt()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None


class RemoteRanges(RemoteFile):
    """A file of which only a few stretches are wanted. No byte is asked for before it is read."""

    _end: int = 1

    def _read(self, count: int) -> bytes:
        connection = self._connection
        if not (connection and connection.position == self._position < self._end):
            self._end = self._position + count
            if connection and not connection.can_jump:
                self._disconnect()
        return super()._read(min(count, self._end - self._position))


def version_at(address: str, options: Options = None) -> Version:
    with RemoteFile(address, options) as file:
        return file.version


def download(file: RemoteFile, path: Path) -> None:
    """Copy the file to a path. What an earlier attempt got of the same version is not fetched."""
    version = hashlib.sha256(repr(file.version).encode()).hexdigest()[:12]
    part = path.with_name(f".{version}.part")
    with FileLock(path.with_name(".lock")), naming_full_disk(path.parent):
        for other in set(path.parent.glob(".*.part")) - {part}:
            other.unlink()
        with part.open("ab" if file.version.is_telling else "wb") as copy:
            _check_room((file.version.size or 0) - file.seek(copy.tell()), path)
            while data := file.read(DOWNLOAD_BYTES):
                copy.write(data)
        part.replace(path)


def _check_room(size: int, path: Path) -> None:
    if size > (free := shutil.disk_usage(path.parent).free):
        raise DiskFullError(
            errno.ENOSPC,
            f"the copy of {path.name} needs {size_text(size)} in {path.parent}, which has"
            f" {size_text(free)} free; give another --scratch",
        )


def _is_final(error: Exception) -> bool:
    """Whether another attempt would only get the same answer."""
    status = getattr(error, "status", 0)
    is_refused = status in range(400, 500) and status not in (408, 429)
    return is_refused or isinstance(error, REFUSALS + MISTAKES)
