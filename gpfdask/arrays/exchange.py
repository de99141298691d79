"""An experiment's parts to and from files, AnnData and xarray.

Those two libraries are slow to import, so they are imported when they are needed.
"""

import functools
import io
import json
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from gpfdask.arrays.array import DelayedArray
from gpfdask.arrays.blockwise import row_grid
from gpfdask.arrays.selection import names_of
from gpfdask.arrays.sinks import store
from gpfdask.arrays.storage import layouts
from gpfdask.arrays.storage.creating import check_name, new_file
from gpfdask.arrays.storage.location import Location
from gpfdask.arrays.storage.seeds import member
from gpfdask.errors import InputError
from gpfdask.storage.files import PathLike

DOCUMENTS = ".experiment/contents.json", ".experiment/rows.parquet", ".experiment/columns.parquet"
DIMS = "feature", "sample"
TENX_FEATURES = {
    "symbol": ("features/name", "gene_names"),
    "feature_type": ("features/feature_type",),
    "genome": ("features/genome",),
}


class Parts(NamedTuple):
    assays: Mapping[str, Any]
    row_data: pd.DataFrame
    col_data: pd.DataFrame
    metadata: Mapping[str, Any]


def save(parts: Parts, path: PathLike, overwrite: bool) -> None:
    for name in parts.assays:
        check_name(path, name)
    documents = _documents(parts, path)  # first, so that no assay is computed in vain
    with new_file(path, overwrite) as root:
        root.attrs[layouts.VERSION_KEY] = layouts.VERSION
        for place, document in zip(DOCUMENTS, documents, strict=True):
            root[place] = np.frombuffer(document, np.uint8)
        for name, x in parts.assays.items():
            store(x, root, f"assays/{name}", x.is_sparse)


def _documents(parts: Parts, path: PathLike) -> list[bytes]:
    def encoded(what: str, encode: Callable[[Any], Any], value: Any) -> Any:
        try:
            return encode(value)
        except (TypeError, ValueError, pa.ArrowException) as error:
            raise InputError(f"{path}: {what} cannot be saved: {error}") from None

    as_json = functools.partial(json.dumps, default=_plain)
    as_parquet = functools.partial(pd.DataFrame.to_parquet, index=True)
    for key, value in parts.metadata.items():
        encoded(f"metadata[{key!r}]", as_json, {key: value})
    return [
        as_json({"assays": list(parts.assays), "metadata": parts.metadata}).encode(),
        encoded("row_data", as_parquet, parts.row_data),
        encoded("col_data", as_parquet, parts.col_data),
    ]


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"JSON holds no {type(value).__name__}")
    if fields := value.dtype.names:  # as in scanpy's marker genes, where they are the clusters
        return {field: value[field] for field in fields}  # type: ignore[index]
    return value.tolist()


def load(path: PathLike, storage_options: dict[str, Any] | None) -> Parts:
    location = Location.of(path, storage_options)
    with location.open() as root:
        layouts.check_version(root, location)
        if hasattr(root, "shape") or DOCUMENTS[0] not in root:
            raise InputError(f"{path}: not a saved experiment; try from_10x, from_anndata or open")
        text, *tables = (root[place][:].tobytes() for place in DOCUMENTS)
        contents = json.loads(text)
        assays = {
            name: layouts.array_in(root, location, f"assays/{name}") for name in contents["assays"]
        }
        rows, columns = (pd.read_parquet(io.BytesIO(table)) for table in tables)
    return Parts(assays, rows, columns, contents["metadata"])


def from_10x(path: PathLike, name: str | None, storage_options: dict[str, Any] | None) -> Parts:
    location = Location.of(path, storage_options)
    with location.open() as root:
        name = layouts.find_array(root, location, name)
        counts, group = layouts.array_in(root, location, name), member(root, name)
        if not counts.is_sparse or "barcodes" not in group:
            raise InputError(f"{path}: not a file of Cell Ranger's; try gpfdask.arrays.open")
        found = {key: layouts.names_in(group, places) for key, places in TENX_FEATURES.items()}
    columns = {key: texts for key, texts in found.items() if texts is not None}
    features, cells = counts.dimnames
    return Parts({"counts": counts}, pd.DataFrame(columns, features), pd.DataFrame(index=cells), {})


def to_anndata(parts: Parts, x: str, lazy: bool) -> Any:
    import anndata

    def transposed(name: str) -> Any:
        matrix = parts.assays[name].T
        if not lazy:
            return matrix.to_scipy() if matrix.is_sparse else matrix.compute()
        chunks = matrix.to_dask(row_grid(matrix, sparse=True), sparse=True)
        # In a Dask array, anndata knows only SciPy's older class.
        return chunks.map_blocks(sp.csr_matrix) if matrix.is_sparse else chunks

    obs, var = map(_with_python_strings, (parts.col_data, parts.row_data))
    main = transposed(x)
    layers = {name: transposed(name) for name in parts.assays if name != x}
    return anndata.AnnData(main, obs, var, dict(parts.metadata), layers=layers)


def _with_python_strings(frame: pd.DataFrame) -> pd.DataFrame:
    """Turn text columns into categories of Python strings, which anndata before 0.13 needs."""
    frame = frame.set_axis(frame.index.astype(str).astype(object))
    for name, column in frame.items():
        is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
        if (
            pd.api.types.infer_dtype(column.cat.categories if is_categorical else column)
            == "string"
        ):
            values = pd.Categorical(column)
            frame[name] = values.rename_categories(values.categories.astype(object))
    return frame


def from_anndata(data: Any, x: str) -> Parts:
    if not hasattr(data, "layers"):
        raise TypeError("this needs an AnnData; for a file, anndata.read_h5ad(path, backed='r')")
    assays = {name: DelayedArray(layer).T for name, layer in data.layers.items() if name}
    if data.isbacked and data.is_view:
        raise ValueError("this is a view of a file; convert the whole, and then take the subset")
    if data.X is not None:
        if x in assays:
            raise ValueError(f"a layer has the name '{x}' too; give X another with x=")
        main = layouts.open(data.filename, "X") if data.isbacked else DelayedArray(data.X).T
        assays = {x: DelayedArray(main, (None, None)), **assays}
    var, obs = (  # those of `read_lazy` are no data frames yet
        own if isinstance(own, pd.DataFrame) else own.to_memory() for own in (data.var, data.obs)
    )
    return Parts(assays, var, obs, data.uns)


def to_xarray(parts: Parts) -> Any:
    import xarray

    variables = {name: (DIMS, x.to_dask()) for name, x in parts.assays.items()}
    coordinates = {}
    for dim, frame in zip(DIMS, (parts.row_data, parts.col_data), strict=True):
        if names_of(frame.index) is not None:
            coordinates[dim] = dim, frame.index.to_numpy()
        for name, column in frame.items():
            is_taken = name in (*DIMS, *variables, *coordinates)
            coordinates[f"{dim}_{name}" if is_taken else name] = dim, column.to_numpy()
    return xarray.Dataset(variables, coordinates, dict(parts.metadata))


def from_xarray(data: Any, dims: tuple[str, str]) -> Parts:
    if not set(dims) <= set(data.dims):
        raise ValueError(f"give two of the dimensions {', '.join(map(str, data.dims))} as dims=")

    def frame(dim: str) -> pd.DataFrame:
        along = {name: own for name, own in data.variables.items() if own.dims == (dim,)}
        columns = {name: own.to_numpy() for name, own in along.items() if name != dim}
        index = data.get_index(dim).rename(None)
        return pd.DataFrame(columns, index.astype(str) if dim in data.coords else index)

    assays = {
        name: (own if own.chunks else own.chunk("auto")).transpose(*dims).data
        for name, own in data.data_vars.items()
        if set(own.dims) == set(dims)
    }
    return Parts(assays, frame(dims[0]), frame(dims[1]), data.attrs)
