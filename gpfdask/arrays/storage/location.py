"""Where a stored array is. It travels to the workers in place of an open file."""

import contextlib
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import deflate
import h5py

from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, existing, fingerprint
from gpfdask.storage.remote_reading import RemoteFile, version_at
from gpfdask.storage.urls import address_of, explaining, is_url, public, store_options

ZARR_MARKERS = "zarr.json", ".zgroup", ".zarray"
REMOTE_BLOCK = 1 << 18  # small, since HDF5 reads a few bytes here and there
DAMAGE = OSError, RuntimeError, KeyError, ValueError, deflate.DeflateError


@dataclass(frozen=True)
class Location:
    path: str  # as it may be shown
    is_zarr: bool
    version: dict[str, object] | None = None  # of the file, when it was first opened
    options: dict[str, Any] = field(default_factory=dict, repr=False)  # may hold keys
    url: str | None = field(default=None, repr=False)  # with its secrets

    @staticmethod
    def of(path: PathLike, options: dict[str, Any] | None = None) -> "Location":
        if is_url(path := address_of(path)):
            shown = public(path)
            is_zarr = shown.rstrip("/").lower().endswith(".zarr")
            version = None if is_zarr else version_at(path, options)._asdict()
            return Location(shown, is_zarr, version, options or {}, path)
        if is_zarr_store(folder := Path(path)):
            return Location(str(folder), True, fingerprint(folder))
        if not h5py.is_hdf5(file := existing(path)):
            raise InputError(f"{file}: not an HDF5 file, such as .h5 or .h5ad")
        return Location(str(file), False, fingerprint(file))

    @contextlib.contextmanager
    def open(self) -> Iterator[Any]:
        """The root of the file: a group of h5py's or Zarr's, which are used alike."""
        with explaining(self.url) if self.url else contextlib.nullcontext(), self._opened() as root:
            yield root

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            if not self.url:
                self._check_version(fingerprint(Path(self.path)))
            with contextlib.ExitStack() as stack:
                yield self._root(stack)
        except FileNotFoundError:
            raise InputError(f"{self.path}: no such file") from None
        except DAMAGE as error:
            raise InputError(f"{self.path}: it cannot be read, or is damaged ({error})") from None

    def _root(self, stack: contextlib.ExitStack) -> Any:
        if self.is_zarr:
            import zarr  # slow to import, and often not needed

            options = store_options(self.url, self.options) if self.url else None
            store = self.url or Path(self.path)  # a text is parsed as a URL
            return zarr.open(store, mode="r", storage_options=options or None)
        if not self.url:
            return stack.enter_context(h5py.File(self.path, "r"))
        file = stack.enter_context(RemoteFile(self.url, self.options, jumps=True))
        self._check_version(file.version._asdict())
        return stack.enter_context(h5py.File(io.BufferedReader(file, REMOTE_BLOCK), "r"))

    def _check_version(self, now: dict[str, object]) -> None:
        if self.version and now != self.version:
            raise InputError(f"{self.path}: it has changed since it was opened; open it again")


def is_zarr_store(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ZARR_MARKERS)
