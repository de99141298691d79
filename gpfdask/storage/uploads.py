"""Writes and removes files at URLs, each whole or not at all."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gpfdask.errors import InputError
from gpfdask.storage.urls import HTTP, inside, parent_of, public, reaching

if TYPE_CHECKING:
    from fsspec import AbstractFileSystem

PROBE = ".gpfdask-write-test"


def check_writable(folder: str, may_be_a_file: bool = False) -> bool:
    """Refuse a folder in which no file can be written. Return whether files can be removed too."""
    if folder.startswith(HTTP) or "?" in folder:
        raise InputError(f"{folder}: a web link can only be read; write to a bucket, or a folder")
    with reaching(folder) as (store, _):
        # A bucket's keys may be good for only this name, and a server would make it a folder.
        is_beside = may_be_a_file and not _is_object_store(store)
    probe = inside(parent_of(folder) if is_beside else folder, PROBE)
    try:
        write(probe, b"")
    except InputError as error:
        cause = str(error).removeprefix(f"{public(probe)}: ")
        raise InputError(f"{folder}: cannot write there ({cause})") from None
    with suppress(InputError):
        remove(probe)
        return True
    return False


def put(path: Path, address: str) -> None:
    """Upload a file. It gets its name only when all of it has arrived."""
    with reaching(address) as (store, key):
        if _is_object_store(store):
            store.put_file(str(path), key)
            return
        folder, _, name = key.rpartition("/")
        store.makedirs(folder or "/", exist_ok=True)
        store.put_file(str(path), unfinished := f"{folder}/.{name}.part")
        store.mv(unfinished, key)


def write(address: str, content: bytes) -> None:
    with tempfile.NamedTemporaryFile() as file:
        Path(file.name).write_bytes(content)
        put(Path(file.name), address)


def remove(address: str) -> None:
    """Remove a file, if it is there."""
    with reaching(address) as (store, key):
        store.invalidate_cache()
        if store.exists(key):
            store.rm_file(key)


def _is_object_store(store: "AbstractFileSystem") -> bool:
    """S3, Google's and Azure's are fsspec's asynchronous stores.

    An object appears whole or not at all, and making its "folder" could make a bucket.
    """
    return bool(store.async_impl)
