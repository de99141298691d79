"""Connections that read a remote file from some byte on, with one class for each protocol."""

import ftplib
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gpfdask.errors import InputError
from gpfdask.storage.urls import FTP, HTTP, Options, store_of

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

STREAM_BYTES = 1 << 18  # of one read; aiohttp buffers twice that, which a cut loses
RANGE_BYTES = 1 << 23  # of one request to an object store; a long read makes several at once


class Version(NamedTuple):
    """What a store says of a file's content. None stands for what it does not say."""

    size: int | None
    modified: float | None
    tag: str | None = None

    @property
    def is_telling(self) -> bool:
        """Whether other content of the same size would have another version."""
        return self.modified is not None or self.tag is not None


class Connection(Protocol):
    version: Version
    position: int  # of the next byte. It starts at 0 if the server cannot start elsewhere
    can_jump: bool  # whether the position may be set

    def read(self, count: int) -> bytes:
        """Up to so many bytes. Empty at the end of the file, or of a connection that was cut."""

    def close(self) -> None: ...


def connect(
    address: str, start: int, options: Options = None, jumps: bool = False, end: int | None = None
) -> Connection:
    """Begin to read. For a reader that `jumps` about, each read is a request of its own.

    A web server is asked for nothing past the `end`.
    """
    store, key = store_of(address, options)
    if address.startswith(FTP):
        return FtpConnection(store.ftp, key, start, owner=store)
    if address.startswith(HTTP) and not jumps:
        return HttpConnection(store, key, start, end)
    return RangeConnection(store, key, start, address)


class HttpConnection:
    """A single GET: a signed link allows no HEAD, and may expire before a second request."""

    can_jump = False

    def __init__(
        self, store: "AbstractFileSystem", url: str, start: int, end: int | None = None
    ) -> None:
        self._loop = store.loop
        session = self._wait(store.set_session)
        headers = {**store.kwargs.get("headers", {}), "Accept-Encoding": "identity"}
        headers |= {"Range": f"bytes={start}-{end - 1 if end else ''}"} if start or end else {}
        request = store.kwargs | {"headers": headers, "auto_decompress": False}
        self._response = response = self._wait(
            lambda: session.get(store.encode_url(url), raise_for_status=True, **request)
        )
        self.position, size = 0, response.content_length
        if response.status == 206:
            span, _, total = response.headers["Content-Range"].split()[-1].partition("/")
            self.position, size = int(span.partition("-")[0]), None if total == "*" else int(total)
        elif end:
            self.close()
            raise InputError(f"{url}: the server cannot send parts of a file")
        self.is_page = response.content_type == "text/html"
        self.version = Version(size, _http_date(response.headers), response.headers.get("ETag"))

    def read(self, count: int) -> bytes:
        data = self._wait(lambda: self._response.content.read(min(count, STREAM_BYTES)))
        self.position += len(data)
        return data

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._response.close)

    def _wait(self, start: Callable[[], Awaitable[Any]]) -> Any:
        from fsspec.asyn import sync

        async def wait() -> Any:
            return await start()

        return sync(self._loop, wait)


class FtpConnection:
    """A single RETR, which begins with the first read."""

    can_jump = False

    def __init__(self, ftp: ftplib.FTP, path: str, start: int, owner: object) -> None:
        self._ftp, self._path, self.position = ftp, path, start
        self._owner = owner  # which closes the connection when it is collected
        self._data: socket.socket | None = None
        size = modified = None
        ftp.voidcmd("TYPE I")
        with suppress(ftplib.error_perm):  # older servers know neither command
            size = ftp.size(path)
        with suppress(ftplib.error_perm, ValueError):
            date = datetime.strptime(ftp.sendcmd(f"MDTM {path}")[4:18], "%Y%m%d%H%M%S")
            modified = date.replace(tzinfo=UTC).timestamp()
        self.version = Version(size, modified)
        if size is None:
            self._begin()  # to learn whether there is such a file

    def read(self, count: int) -> bytes:
        data = (self._data or self._begin()).recv(min(count, STREAM_BYTES))
        if not data and self.version.size is None:
            self._ftp.voidresp()  # which raises unless the transfer was complete
        self.position += len(data)
        return data

    def close(self) -> None:
        if self._data:
            self._data.close()
        self._ftp.close()

    def _begin(self) -> socket.socket:
        try:
            self._data = self._ftp.transfercmd(f"RETR {self._path}", self.position or None)
        except ftplib.error_perm:
            if not self.position:
                raise
            self.position = 0
            return self._begin()
        return self._data


class RangeConnection:
    """Asks for each range of bytes anew, as suits object stores."""

    can_jump = True

    def __init__(self, store: "AbstractFileSystem", key: str, start: int, address: str) -> None:
        self._store, self._key, self._address, self.position = store, key, address, start
        self.version = self._current_version()

    def read(self, count: int) -> bytes:
        size = self.version.size or 0
        end = min(self.position + count, size)
        starts = list(range(self.position, end, RANGE_BYTES))
        ends = [min(start + RANGE_BYTES, end) for start in starts]
        pieces = self._store.cat_ranges([self._key] * len(starts), starts, ends)
        if errors := [piece for piece in pieces if isinstance(piece, BaseException)]:
            raise errors[0]
        if len(data := b"".join(pieces)) > end - self.position:
            raise InputError(f"{self._address}: the server cannot send parts of a file")
        if len(data) < end - self.position:
            return b""
        if end == size and self._current_version() != self.version:
            raise changed(self._address)
        self.position = end
        return data

    def close(self) -> None:
        pass

    def _current_version(self) -> Version:
        self._store.invalidate_cache()
        facts = self._store.info(self._key)
        if facts["type"] == "directory":
            raise InputError(f"{self._address}: this is a folder, not a file")
        if facts["size"] is None:
            raise InputError(f"{self._address}: the server does not tell the file's size")
        modified = _http_date(facts)
        with suppress(NotImplementedError):
            date = facts.get("LastModified") or self._store.modified(self._key)
            modified = date.timestamp()
        return Version(facts["size"], modified, facts.get("ETag"))


def changed(address: str) -> InputError:
    return InputError(f"{address}: the file was changed while it was being read")


def _http_date(headers: Any) -> float | None:
    try:
        return parsedate_to_datetime(headers.get("Last-Modified", "")).timestamp()
    except ValueError:
        return None
