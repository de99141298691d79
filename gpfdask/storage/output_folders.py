"""The files of an output folder, on a disk or at a URL, behind one interface."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from propcache.api import cached_property

from gpfdask.storage import stores, uploads
from gpfdask.storage.remote_reading import version_at
from gpfdask.storage.stamps import PIECE, Stamp, checksum_of
from gpfdask.storage.urls import inside, public


class OutputFolder(Protocol):
    """What a folder held when this object was made, and the ways to change it."""

    @property
    def names(self) -> frozenset[str]: ...

    def address(self, name: str = "") -> str:
        """That of a file, or of the folder, as a fingerprint or a message would give it."""

    def read(self, name: str) -> bytes: ...

    def has(self, name: str, stamp: Stamp, listed_in: str) -> bool:
        """Whether a file still has the stamp that it was given in another file of the folder."""

    def write(self, name: str, content: bytes) -> None: ...

    def add(self, path: Path) -> None:
        """Move or copy a file in, under its own name."""

    def remove(self, name: str) -> None: ...


@dataclass(frozen=True)
class LocalFolder:
    path: Path

    @cached_property
    def names(self) -> frozenset[str]:
        with suppress(OSError):  # the run says why, when it comes to write there
            return frozenset(one.name for one in self.path.iterdir())
        return frozenset()

    def address(self, name: str = "") -> str:
        return str(self.path.resolve() / name)

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def has(self, name: str, stamp: Stamp, listed_in: str) -> bool:
        return not (self.path / name).is_symlink() and stamp.matches(self.path / name)

    def write(self, name: str, content: bytes) -> None:
        (unfinished := self.path / f"{name}.part").write_bytes(content)
        unfinished.replace(self.path / name)

    def add(self, path: Path) -> None:
        path.replace(self.path / path.name)

    def remove(self, name: str) -> None:
        (self.path / name).unlink(missing_ok=True)


@dataclass(frozen=True, repr=False)
class RemoteFolder:
    url: str

    @cached_property
    def _listing(self) -> stores.Listing:
        return stores.listing(self.url)

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([*self._listing.files, *self._listing.folders])

    def address(self, name: str = "") -> str:
        return public(inside(self.url, name))

    def read(self, name: str) -> bytes:
        return stores.read_bytes(inside(self.url, name))

    def has(self, name: str, stamp: Stamp, listed_in: str) -> bool:
        """A store sets its own dates, so a file is unchanged if it is no newer than its list."""
        if not (file := self._listing.files.get(name)) or file.size != stamp.bytes:
            return False
        own, listed = (version_at(inside(self.url, one)).modified for one in (name, listed_in))
        if own and listed and own <= listed:
            return True
        with stores.open_file(file.address, buffer_size=PIECE) as content:
            return stamp.crc32 is not None and checksum_of(content, file.size) == stamp.crc32

    def write(self, name: str, content: bytes) -> None:
        uploads.write(inside(self.url, name), content)

    def add(self, path: Path) -> None:
        uploads.put(path, inside(self.url, path.name))

    def remove(self, name: str) -> None:
        uploads.remove(inside(self.url, name))
