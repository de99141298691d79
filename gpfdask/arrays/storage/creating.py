"""New files, which appear under their name only when they are complete."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py

from gpfdask.arrays.storage.location import is_zarr_store
from gpfdask.engine.mirror import is_url
from gpfdask.errors import InputError
from gpfdask.files import PathLike, staging, writing_in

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
            return
        import zarr  # slow to import, and often not needed

        yield zarr.open_group(unfinished, mode="w")
        with writing_in(target.parent):
            if target.exists():
                target.rename(hidden / "replaced")
            unfinished.rename(target)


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
