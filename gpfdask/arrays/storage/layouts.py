"""Finds an array in a file, and its names, by the conventions of whoever wrote it."""

import posixpath
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.grids import block_shape
from gpfdask.arrays.storage import chunks
from gpfdask.arrays.storage.location import Location
from gpfdask.arrays.storage.seeds import DenseFileSeed, SparseFileSeed, member
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike

VERSION, VERSION_KEY = 1, "gpfdask"  # of what is written here
R_KEY, R_MODE = "rhdf5-NA.OK", "storage.mode"  # R leaves the first on every dataset
SPARSE_PARTS = "data", "indices", "indptr"
TENX_NAMES = ("genes", "features/id"), ("barcodes",)
MOST_DEPTH, MOST_LISTED = 4, 12


def open(
    path: PathLike, name: str | None = None, storage_options: dict[str, Any] | None = None
) -> DelayedArray:
    """An array in an HDF5, 10x, h5ad or Zarr file, or at a URL of fsspec's. Only names are read.

    `name` is needed if the file holds several. AnnData's matrices come as features by cells.
    """
    location = Location.of(path, storage_options)
    with location.open() as root:
        return array_in(root, location, find_array(root, location, name))


def array_in(root: Any, location: Location, name: str) -> DelayedArray:
    item = member(root, name)
    check_version(item, location)
    x = _dense(item, location, name) if _is_dataset(item) else _sparse(item, location, name)
    if _is_anndata(root) and (frames := _anndata_frames(name)):
        return DelayedArray(x, [_frame_names(root[frame]) for frame in frames]).T
    if not _is_dataset(item):
        return DelayedArray(x, [names_in(item, own) for own in TENX_NAMES])
    # In HDF5, R's axes and ours are stored in reverse; any other dataset is taken as it is.
    if R_KEY in item.attrs or (VERSION_KEY in item.attrs and not location.is_zarr):
        x = x.T
    places = [[f"{dimnames_folder(name)}/{axis + 1}"] for axis in range(x.ndim)]
    return DelayedArray(x, [names_in(root, own) for own in places]) if name else x


def dimnames_folder(name: str) -> str:
    parent, own = posixpath.split(name)
    return posixpath.join(parent, f".{own}_dimnames")


def check_version(item: Any, location: Location) -> None:
    if (version := item.attrs.get(VERSION_KEY, VERSION)) != VERSION:
        raise InputError(f"{location.path}: its format ({version}) needs a newer gpfdask")


def find_array(root: Any, location: Location, name: str | None) -> str:
    """Its place in the file, from what the user calls it."""
    if name is None and _is_anndata(root) and "X" in root:
        return "X"
    if name is None and _is_array(root):
        return ""
    if name is not None and not _is_dataset(root):
        for place in (name.strip("/"), f"layers/{name}", f"assays/{name}", name.replace("/", ".")):
            if place and place in root and _is_array(root[place]):
                return place
    found = [] if _is_dataset(root) else list(_arrays_below(root))
    if name is None and len(found) == 1:
        return found[0]
    problem = "give the name of an array" if name is None else f"it has no array '{name}'"
    listed = ", ".join(found[:MOST_LISTED]) + ", ..." * (len(found) > MOST_LISTED)
    raise InputError(f"{location.path}: {problem}; it holds {listed or 'none with a name'}")


def _arrays_below(group: Any, prefix: str = "") -> Iterator[str]:
    for name in sorted(group):
        if name.startswith(".") or (item := group.get(name)) is None:  # names, or a broken link
            continue
        if _is_array(item):
            yield prefix + name
        elif _is_group(item) and prefix.count("/") < MOST_DEPTH:
            yield from _arrays_below(item, f"{prefix}{name}/")


def _is_dataset(item: Any) -> bool:
    return hasattr(item, "shape")


def _is_group(item: Any) -> bool:
    return hasattr(item, "keys")


def _is_array(item: Any) -> bool:
    if _is_dataset(item):
        return bool(item.shape) and item.dtype.kind in "biufc"
    return _is_group(item) and all(_is_dataset(item.get(part)) for part in SPARSE_PARTS)


def _dense(dataset: Any, location: Location, name: str) -> DelayedArray:
    shape = dataset.chunks or block_shape(dataset.shape, chunks.PIECE_CELLS, "last")
    return DelayedArray(DenseFileSeed(location, name, dataset.shape, shape, *_coding(dataset)))


def _sparse(group: Any, location: Location, name: str) -> DelayedArray:
    in_attributes = group.attrs.get("shape", group.attrs.get("h5sparse_shape", []))
    shape = np.ravel(group["shape"][:] if "shape" in group else in_attributes)
    is_by_rows = (_text(group, "encoding-type") or _text(group, "h5sparse_format"))[:3] == "csr"
    rows_and_columns = tuple(map(int, shape[::-1] if is_by_rows else shape))
    data, indices, indptr = (group[part] for part in SPARSE_PARTS)
    if (
        len(shape) != 2
        or shape.min() < 0
        or indptr.shape != (rows_and_columns[1] + 1,)
        or not data.shape == indices.shape == (data.size,)
        or not (_is_array(data) and {indices.dtype.kind, indptr.dtype.kind} <= set("iu"))
    ):
        raise InputError(f"{location.path}, {name}: its data, indices, indptr and shape do not fit")
    x = DelayedArray(SparseFileSeed(location, name, rows_and_columns, data.size, *_coding(data)))
    return x.T if is_by_rows else x


def _coding(dataset: Any) -> tuple[np.dtype, int | None]:
    """The type to read it as, and its missing value. R's integers may hold NA, so are floats."""
    dtype, is_logical = dataset.dtype.newbyteorder("="), _text(dataset, R_MODE) == "logical"
    if R_KEY in dataset.attrs and dtype.kind == "i" and (is_logical or dtype.itemsize >= 4):
        return np.dtype("f4" if is_logical else "f8"), np.iinfo(dtype).min
    return np.dtype(bool) if is_logical else dtype, None


def _is_anndata(root: Any) -> bool:
    return _is_group(root) and all(_is_frame(root.get(name)) for name in ("obs", "var"))


def _is_frame(item: Any) -> bool:
    """AnnData's is a group or, up to anndata 0.6, one dataset of records."""
    return bool(item.dtype.names) if _is_dataset(item) else _is_group(item)


def _anndata_frames(name: str) -> tuple[str, str] | None:
    if name == "X" or name.startswith("layers/"):
        return "obs", "var"
    return ("obs", f"{name[:-1]}var") if name in ("raw/X", "raw.X") else None


def _frame_names(frame: Any) -> pd.Index | None:
    if _is_dataset(frame):
        return _as_names(frame[:][frame.dtype.names[0]])
    return _column_names(frame, _text(frame, "_index"))


def _column_names(group: Any, name: str) -> pd.Index | None:
    """AnnData writes texts as a dataset, or as a group: of values and a mask, or of categories."""
    if not _is_group(column := group.get(name)):
        return names_in(group, [name])
    if (categories := _column_names(column, "categories")) is not None:
        return categories.take(column["codes"][:], fill_value=np.nan)
    return names_in(column, ["values"])


def names_in(group: Any, places: Sequence[str]) -> pd.Index | None:
    """From the first of these places that exists."""
    for place in places:
        if place in group:
            return _as_names(group[place][:])
    return None


def _as_names(values: np.ndarray) -> pd.Index:
    texts = values if values.dtype.kind != "T" else values.astype(object)
    return pd.Index(pa.array(texts).cast(pa.large_string()), dtype="str")


def _text(item: Any, key: str) -> str:
    """R writes an attribute as an array of one."""
    value = np.ravel(item.attrs.get(key, ""))[0]
    return value.decode() if isinstance(value, bytes) else str(value)
