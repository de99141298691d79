"""New files, which appear under their name only when they are complete."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from gpfdask.arrays.storage.location import is_zarr_store
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike, staging, writing_in
from gpfdask.storage.urls import is_url

HDF5_SUFFIXES, ZARR_SUFFIX = (".h5", ".hdf5"), ".zarr"


@contextlib.contextmanager
def new_file(path: PathLike, overwrite: bool) -> Iterator[Any]:
    """The root group of an HDF5 file or a Zarr store, by the suffix."""
    target = _checked(path, overwrite)
    with staging(target.parent) as hidden:
        unfinished = hidden / target.name
        if target.suffix.lower() in HDF5_SUFFIXES:
            with h5py.File(unfinished, "w") as root:
                yield root
        else:
            import zarr  # slow to import, and often not needed

            yield zarr.open_group(unfinished, mode="w")
        _checked(target, overwrite)  # another writer may have taken the name meanwhile
        if unfinished.is_dir():  # a file is moved by `staging`
            with writing_in(target.parent):
                _replace_folder(unfinished, target, hidden / "replaced")


def check_name(path: PathLike, name: str) -> None:
    """Of an array. One that starts with a dot could meet the names of another's rows."""
    if not isinstance(name, str) or name[:1] in ("", ".") or {"/", "\\"} & set(name):
        raise InputError(
            f"{path}: an array cannot be saved under the name {name!r}; it must be a text without"
            " slashes that does not start with a dot"
        )


def _replace_folder(new: Path, target: Path, aside: Path) -> None:
    """It takes two steps. If the second fails or is interrupted, the first is undone."""
    try:
        if target.exists():
            target.rename(aside)
        new.rename(target)
    finally:
        if aside.exists() and not target.exists():
            aside.rename(target)


def _checked(path: PathLike, overwrite: bool) -> Path:
    if is_url(path):
        raise InputError(f"{path}: arrays are written to local files only; upload it afterwards")
    target = Path(path).expanduser().absolute()
    if (suffix := target.suffix.lower()) not in (*HDF5_SUFFIXES, ZARR_SUFFIX):
        raise InputError(f"{target}: the name must end in .h5, .hdf5 or .zarr")
    if target.exists() and not overwrite:
        raise InputError(f"{target}: it exists; with overwrite=True, all that it holds is replaced")
    if target.exists() and not (
        is_zarr_store(target) if suffix == ZARR_SUFFIX else target.is_file()
    ):
        raise InputError(f"{target}: something of another kind has this name, and is not replaced")
    return target
