"""Inputs from, and outputs to, object stores: local copies stand in for them during a run."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self

import fsspec

from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, staging
from gpfdask.storage.urls import is_url, reaching


class Mirror:
    """Turns fsspec's URLs into paths in a `folder` of its own, and leaves other paths as they are.

    If its block succeeds, the outputs are uploaded and the folder is removed. If not, the folder
    stays, so that the run can be resumed without fetching anything again.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self._inputs: set[str] = set()
        self._outputs: set[str] = set()

    def input(self, url: str) -> str:
        if not is_url(url):
            return url
        self._inputs.add(url)
        self._check_urls()
        with reaching(url) as (store, key):
            if store.isdir(key):
                raise InputError(f"{url}: this is a folder, not a file")
            _fetch(store, key, path := self._copy_of(url, "inputs"))
        return str(path)

    def output(self, url: str, marker: str | None = None) -> str:
        """Of a file or a folder. A folder's `marker` file, if it has one already, is fetched."""
        if not is_url(url):
            return url
        self._outputs.add(url := url.rstrip("/"))
        self._check_urls()
        path = self._copy_of(url, "outputs")
        with reaching(url) as (store, key):
            with suppress(PermissionError):  # keys may be good for only a part of the bucket
                store.ls(key.partition("/")[0] or "/")  # a missing bucket is to fail now
            if marker and not (path / marker).exists() and store.exists(f"{key}/{marker}"):
                _fetch(store, f"{key}/{marker}", path / marker)
        return str(path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            for url in self._outputs:
                _upload(self._copy_of(url, "outputs").parent, url)
            for own in ("inputs", "outputs"):
                shutil.rmtree(self.folder / own, ignore_errors=True)
            if self.folder.exists() and not any(self.folder.iterdir()):
                self.folder.rmdir()

    def _check_urls(self) -> None:
        if both := self._inputs & self._outputs:
            raise InputError(f"{min(both)}: this is an input, which the output would destroy")

    def _copy_of(self, url: str, role: str) -> Path:
        """It keeps its name, which tells its format and its sample."""
        return self.folder / role / digest(url) / url.partition("?")[0].rpartition("/")[2]


def digest(url: str) -> str:
    return hashlib.sha256(os.fsencode(url)).hexdigest()[:12]


def _fetch(store: fsspec.AbstractFileSystem, key: str, path: Path) -> None:
    """The copy gets the original's date, by which checkpoints know it."""
    size, modified = store.size(key), store.modified(key).timestamp()
    if not path.exists() or (path.stat().st_size, path.stat().st_mtime) != (size, modified):
        with staging(path.parent) as hidden:
            store.get_file(key, str(hidden / path.name))
            os.utime(hidden / path.name, (modified, modified))


def _upload(folder: Path, url: str) -> None:
    """The folder holds the output, and perhaps its index. The newest file is the last to appear."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    shown = [name for name in names if not any(part.startswith(".") for part in name.parts[1:])]
    for name in sorted(shown, key=lambda name: (folder / name).stat().st_mtime_ns):
        with reaching(f"{url.rpartition('/')[0]}/{name}") as (store, key):
            store.put_file(str(folder / name), key)
