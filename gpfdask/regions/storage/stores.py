"""Files and folders by their address: an absolute path, or a URL of fsspec."""

import glob
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from xopen import xopen

from gpfdask.errors import InputError
from gpfdask.formats import bgzf
from gpfdask.formats.text import DAMAGE, compression_by
from gpfdask.storage.files import PathLike, staging, writing_in
from gpfdask.storage.urls import is_url, reaching

BEING_REMOVED = ".gpfdask-being-removed"  # a file, in a folder whose other files no longer count


class StoredFile(NamedTuple):
    address: str
    size: int

    @property
    def name(self) -> str:
        return name_of(self.address)

    def copy_to(self, path: Path) -> None:
        with reaching(self.address) as (store, key):
            store.get_file(key, str(path))


class Listing(NamedTuple):
    files: dict[str, StoredFile]  # by name, in order
    folders: list[str]


def address_of(path: PathLike) -> str:
    """Paths become absolute, since workers have their own working folders."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected a path or a URL, not {path!r}")
    path = os.fspath(path).removeprefix("file://")
    return path.rstrip("/") if is_url(path) else str(Path(path).expanduser().absolute())


def name_of(address: str) -> str:
    return address.partition("?")[0].rpartition("/")[2] if is_url(address) else Path(address).name


def is_folder(address: str) -> bool:
    with reaching(address) as (store, key):
        store.invalidate_cache()
        return bool(store.isdir(key))


def file_at(address: str) -> StoredFile:
    with reaching(address) as (store, key):
        facts = store.info(key)
    if facts["type"] == "directory":
        raise InputError(f"{address}: this is a folder, not a file")
    if facts["type"] != "file":
        raise InputError(f"{address}: a pipe cannot be read in parallel; save it to a file first")
    return StoredFile(address, facts["size"] or 0)


def listing(folder: str) -> Listing:
    """Empty if there is no such folder, as object stores have no empty ones."""
    found = Listing({}, [])
    with reaching(folder) as (store, key), suppress(FileNotFoundError):
        store.invalidate_cache()
        if not is_url(folder):
            return _local_listing(folder)
        for entry in sorted(store.ls(key, detail=True), key=lambda entry: entry["name"]):
            name = entry["name"].rstrip("/").rpartition("/")[2]
            if entry["name"].strip("/") == key.strip("/"):
                continue
            if entry["type"] == "directory":
                found.folders.append(name)
            else:
                found.files[name] = StoredFile(f"{folder}/{name}", entry["size"] or 0)
    return found


def read_bytes(address: str) -> bytes:
    with reaching(address) as (store, key):
        return bytes(store.cat_file(key))


def identity(address: str) -> str | None:
    """Equal on two machines if both see the same file."""
    with suppress(InputError), reaching(address) as (store, key):
        facts = store.info(key)
        return repr([facts.get(name) for name in ("size", "mtime", "ETag")])
    return None


def is_compressed(address: str) -> bool:
    with reaching(address) as (store, key):
        return compression_by(store.cat_file(key, 0, 8)) is not None


@contextmanager
def open_text(address: str) -> Iterator[io.BufferedReader]:
    """Its bytes, whatever its compression and whatever its name claims."""
    with reaching(address) as (store, key):
        raw: Any = store.open(key, "rb")
    with raw, io.BufferedReader(raw) as file:
        compression = compression_by(file.peek(8))
        try:
            if compression == "gz" and file.seekable():
                _check_end(file)
            with xopen(file, "rb", threads=0, format=compression) if compression else file as text:
                yield text  # type: ignore[misc]
        except DAMAGE as error:
            raise InputError(f"{address}: the file is cut short or damaged ({error})") from None


def refuse_filled(folder: str) -> None:
    if not is_url(folder) and Path(folder).is_file():
        raise InputError(f"{folder}: this is a file, not a folder")
    names = [name for own in listing(folder) for name in own]
    if any(name == BEING_REMOVED or not name.startswith(".") for name in names):
        raise InputError(
            f"{folder}: the folder is not empty, and nothing is ever overwritten; choose another,"
            " or remove it first"
        )


@contextmanager
def new_folder(folder: str) -> Iterator[Path]:
    """Yield a hidden local folder, whose content appears at the address if the block succeeds."""
    refuse_filled(folder)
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
    """What an interruption leaves is hidden or, since a bucket cannot rename, marked."""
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
    """fsspec's own is slower, and would pass over a broken link, and so lose a sample."""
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
    """So that what a killed program leaves does not pass for a dataset."""
    return sorted(paths, key=lambda path: path.suffix == ".xml")


def _move(staged: Path, folder: Path) -> None:
    with ExitStack() as undo:
        for path in _schema_last(staged.iterdir()):
            undo.callback(path.rename(folder / path.name).rename, path)
        undo.pop_all()


def _upload(local: Path, folder: str) -> None:
    paths = _schema_last(filter(Path.is_file, local.rglob("*")))
    with reaching(folder) as (store, key):
        keys = [f"{key}/{path.relative_to(local)}" for path in paths]
        try:
            for path, target in zip(paths, keys, strict=True):
                if "s3" not in store.protocol:  # where it would make a bucket of a misspelling
                    store.makedirs(target.rpartition("/")[0], exist_ok=True)
                store.put_file(str(path), target)
        except BaseException:
            with suppress(Exception):
                for target in keys:
                    store.rm_file(target)
            raise


def _check_end(file: io.BufferedReader) -> None:
    """What an interrupted bgzip leaves is valid gzip, and lacks only its last, empty block."""
    if file.peek(16)[10:16] == bgzf.EOF[10:16]:
        file.seek(-len(bgzf.EOF), os.SEEK_END)
        if file.read() != bgzf.EOF:
            raise EOFError("the end-of-file marker is missing")
        file.seek(0)
