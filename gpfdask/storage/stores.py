"""Files and folders by their address: an absolute path, or a URL of fsspec."""

import glob
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from gpfdask.errors import InputError
from gpfdask.storage import uploads
from gpfdask.storage.connections import HttpConnection
from gpfdask.storage.files import existing, naming_full_disk, staging, writing_in
from gpfdask.storage.remote_reading import RemoteFile, version_at
from gpfdask.storage.urls import (
    HTTP,
    explaining,
    inside,
    is_url,
    name_of,
    parent_of,
    public,
    reaching,
)

# A bucket cannot rename a folder. While one of these empty files is in it, its others do not count.
BEING_WRITTEN, BEING_REMOVED = ".gpfdask-being-written", ".gpfdask-being-removed"
BUFFER_BYTES = 1 << 22


class StoredFile(NamedTuple):
    address: str
    size: int

    @property
    def name(self) -> str:
        return name_of(self.address)

    def copy_to(self, path: Path) -> None:
        with (
            open_file(self.address) as file,
            naming_full_disk(path.parent),
            path.open("wb") as copy,
        ):
            shutil.copyfileobj(file, copy)

    def __repr__(self) -> str:
        return f"StoredFile({public(self.address)!r}, {self.size})"


class Listing(NamedTuple):
    files: dict[str, StoredFile]  # by name, in order
    folders: list[str]

    @property
    def is_unfinished(self) -> bool:
        """Whether an upload or a removal is under way in the folder, or was killed."""
        marks = (self.files.get(name) for name in (BEING_WRITTEN, BEING_REMOVED))
        return any(mark and not mark.size for mark in marks)


def is_folder(address: str) -> bool:
    """On a web server, a folder is a page that lists files."""
    if address.startswith(HTTP):
        with reaching(address) as (store, key), closing(HttpConnection(store, key, 0)) as answer:
            if not answer.is_page:
                return False
    with reaching(address) as (store, key):
        store.invalidate_cache()
        return bool(store.isdir(key))


def file_at(address: str) -> StoredFile:
    if is_url(address):
        return StoredFile(address, version_at(address).size or 0)
    return StoredFile(address, existing(address).stat().st_size)


def open_file(address: str, buffer_size: int = BUFFER_BYTES) -> io.BufferedReader:
    """Open a file to read its bytes."""
    if is_url(address):
        return io.BufferedReader(RemoteFile(address), buffer_size)
    with explaining(address):
        return Path(address).open("rb")


def listing(folder: str) -> Listing:
    """The files and folders in a folder. A missing one counts as empty, as in a bucket."""
    found = Listing({}, [])
    with reaching(folder) as (store, key), suppress(FileNotFoundError):
        store.invalidate_cache()
        if not is_url(folder):
            return _local_listing(folder)
        for entry in sorted(store.ls(key, detail=True), key=lambda entry: entry["name"]):
            path = entry["name"].rstrip("/")
            name = name_of(path) if is_url(path) else path.rpartition("/")[2]
            if entry["name"].strip("/") == key.strip("/"):
                continue
            if entry["type"] == "directory":
                found.folders.append(name)
            else:
                found.files[name] = StoredFile(inside(folder, name), entry["size"] or 0)
    return found


def read_bytes(address: str) -> bytes:
    with open_file(address) as file:
        return file.read()


def identity(address: str) -> str | None:
    """A text that is equal on two machines if both see the same file at the address."""
    with suppress(InputError), explaining(address):
        if is_url(address):
            return repr(version_at(address))
        status = Path(address).stat()
        return repr([status.st_size, status.st_mtime])
    return None


def refuse_filled(folder: str) -> None:
    if not is_url(folder) and Path(folder).is_file():
        raise InputError(f"{folder}: this is a file, not a folder")
    if (found := listing(folder)).is_unfinished:
        raise InputError(
            f"{folder}: an upload or a removal there is under way, or was interrupted; choose"
            " another folder, or remove this one first"
        )
    if any(not name.startswith(".") for name in (*found.files, *found.folders)):
        raise InputError(
            f"{folder}: the folder is not empty, and nothing is ever overwritten; choose another,"
            " or remove it first"
        )


def check_new_folder(folder: str) -> None:
    """Before any work is done, refuse a folder that is filled, or a URL that cannot be written."""
    if is_url(folder):
        uploads.check_writable(folder)
    refuse_filled(folder)


@contextmanager
def new_folder(folder: str) -> Iterator[Path]:
    """Yield a hidden local folder, whose content appears at the address if the block succeeds."""
    check_new_folder(folder)
    if is_url(folder):
        with tempfile.TemporaryDirectory(prefix=".gpfdask-") as hidden:
            yield Path(hidden)
            refuse_filled(folder)
            _upload(Path(hidden), folder)
    else:
        with staging(Path(folder)) as staged, writing_in(Path(folder)):
            yield staged
            refuse_filled(folder)
            _move(staged, Path(folder))


def remove_folder(folder: str) -> None:
    """Remove a folder with its content. What an interruption leaves is hidden, or marked."""
    with reaching(folder) as (store, key):
        if is_url(folder):
            store.pipe_file(f"{key}/{BEING_REMOVED}", b"")
            if others := [one for one in store.find(key) if not one.endswith(BEING_REMOVED)]:
                store.rm(list(map(glob.escape, others)))
            store.rm(key, recursive=True)
            return
        hidden = Path(tempfile.mkdtemp(prefix=".gpfdask-", dir=Path(folder).parent))
        try:
            Path(folder).rename(hidden / "removed")
        finally:
            shutil.rmtree(hidden)


def _local_listing(folder: str) -> Listing:
    """List a local folder. fsspec would pass over a broken link, and so lose a sample."""
    found = Listing({}, [])
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir():
            found.folders.append(entry.name)
        elif entry.is_file():
            found.files[entry.name] = StoredFile(entry.path, entry.stat().st_size)
        elif not entry.name.startswith("."):
            raise InputError(f"{entry.path}: this is a broken link, or no ordinary file")
    return found


def _schema_last(paths: Iterable[Path]) -> list[Path]:
    """Sort the schema last, so that what a killed program leaves has none."""
    return sorted(paths, key=lambda path: path.suffix == ".xml")


def _move(staged: Path, folder: Path) -> None:
    with ExitStack() as undo:
        for path in _schema_last(staged.iterdir()):
            undo.callback(path.rename(folder / path.name).rename, path)
        undo.pop_all()


def _upload(local: Path, folder: str) -> None:
    """Upload a folder's content. Each folder in it is marked until all files have arrived."""
    paths = _schema_last(filter(Path.is_file, local.rglob("*")))
    targets = [inside(folder, path.relative_to(local).as_posix()) for path in paths]
    folders = sorted({folder, *map(parent_of, targets)})
    marks = [inside(one, BEING_WRITTEN) for one in folders]
    try:
        for mark in marks:
            uploads.write(mark, b"")
        for path, target in zip(paths, targets, strict=True):
            uploads.put(path, target)
    except BaseException:
        with suppress(InputError):  # the marks stay unless all else goes
            for address in *targets, *reversed(marks):
                uploads.remove(address)
        raise
    for mark in reversed(marks):
        try:
            uploads.remove(mark)
        except InputError:  # the user may add to this bucket, but not remove from it
            uploads.write(mark, b"finished\n")
