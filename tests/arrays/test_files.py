import contextlib
import threading
from pathlib import Path

import anndata
import flask
import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import zarr
from werkzeug.serving import make_server

from gpfdask import InputError, arrays
from tests.arrays import backends

VALUES = np.arange(35).reshape(5, 7) % 4
NAMES = [["a", "é", "c c", "NA", "e"], [f"s{number}" for number in range(7)]]
same = np.testing.assert_array_equal


def names(x):
    return [None if own is None else list(own) for own in x.dimnames]


def files_in(folder):
    return [path.name for path in folder.iterdir()]


@pytest.fixture
def named():
    return arrays.DelayedArray(VALUES, NAMES)


def test_we_read_what_r_writes(tmp_path):
    backends.r(
        f"""setwd("{tmp_path}")
        put <- function(x, name, ...) writeHDF5Array(x, "r.h5", name, with.dimnames = TRUE, ...)
        m <- matrix(1:6, 2, dimnames = list(c("a", "\\u00e9"), c("x", "y", "z")))
        try(writeTENxMatrix(m %% 3L, "tenx.h5", "mm10"), silent = TRUE)  # it fails after writing
        m[2, 2] <- NA
        put(m, "integer", chunkdim = c(1, 2)); put(m / 2, "double"); put(m > 2, "logical")
        put(array(1:24, 2:4, list(NULL, c("x", "y", "z"), NULL)), "cube")""",
        "HDF5Array",
    )
    expected = {
        "integer": [[1, 3, 5], [2, np.nan, 6]],
        "double": [[0.5, 1.5, 2.5], [1, np.nan, 3]],
        "logical": [[0, 1, 1], [0, np.nan, 1]],
    }
    for name, values in expected.items():
        same(x := arrays.open(tmp_path / "r.h5", name), values)
        assert names(x) == [["a", "é"], ["x", "y", "z"]]
    same(cube := arrays.open(tmp_path / "r.h5", "cube"), np.arange(1, 25).reshape(4, 3, 2).T)
    assert names(cube) == [None, ["x", "y", "z"], None]
    same(tenx := arrays.open(tmp_path / "tenx.h5"), [[1, 0, 2], [2, 1, 0]])
    assert tenx.is_sparse and names(tenx) == [["a", "é"], ["x", "y", "z"]]


def test_r_reads_what_we_write(named, tmp_path):
    gaps = np.where(named == 3, np.nan, named / 2)
    cube = arrays.DelayedArray(
        np.arange(24, dtype=np.int32).reshape(4, 3, 2).T, [None, list("xyz"), None]
    )
    for name, x in {"integer": named.astype("i4"), "double": gaps, "cube": cube}.items():
        arrays.realize(x, tmp_path / f"{name}.h5", "m")
    arrays.SummarizedExperiment({"big": named > 1}).save(tmp_path / "logical.h5")
    printed = backends.r(
        f"""setwd("{tmp_path}")
        get <- function(file, name = "m") as.array(HDF5Array(file, name))
        m <- matrix(0:34 %% 4L, 5, byrow = TRUE)
        dimnames(m) <- list(c("a", "\\u00e9", "c c", "NA", "e"), paste0("s", 0:6))
        cat(identical(get("integer.h5"), m), identical(get("logical.h5", "assays/big"), m > 1),
            identical(get("double.h5"), ifelse(m == 3, NaN, m / 2)),
            identical(get("cube.h5"), array(0:23, 2:4, list(NULL, c("x", "y", "z"), NULL))))""",
        "HDF5Array",
    )
    assert printed.split() == ["TRUE"] * 4


@pytest.mark.parametrize("to", ["memory", "rle", "a b é.h5", "A::B.ZARR"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("dtype", [bool, np.uint16, np.float32])
def test_realized_arrays_keep_their_values_types_and_names(to, sparse, dtype, tmp_path):
    x = arrays.DelayedArray(sp.csr_array(VALUES) if sparse else VALUES, NAMES).astype(dtype)
    with contextlib.chdir(tmp_path), backends.small_blocks(6):
        done = arrays.realize(x, to)
    same(done.compute(), VALUES.astype(dtype), strict=True)
    assert (names(done), done.is_sparse) == (NAMES, sparse and to != "rle")
    assert files_in(tmp_path) == [to] * ("." in to)


@pytest.mark.parametrize("to", ["rle", "a.h5", "a.zarr"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_arrays_are_realized(to, sparse, shape, tmp_path):
    x = arrays.DelayedArray(np.empty(shape), [["a"] * length for length in shape])
    with contextlib.chdir(tmp_path):
        assert arrays.realize(x, to, sparse=sparse).compute().shape == shape


@pytest.mark.parametrize("to", ["memory", "rle", "x.h5", "x.zarr"])
@pytest.mark.parametrize("labels", [["TP53", "BRCA1"], [7157, 672]])
def test_realize_keeps_the_labels_of_pandas(to, labels, tmp_path):
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, 4.0]}, labels)
    for data in frame, frame["a"]:
        again = arrays.realize(data, tmp_path / to if "." in to else to, overwrite=True)
        assert again.to_pandas().equals(data.rename(index=str))
    assert arrays.realize(frame.reset_index(drop=True)).dimnames[0] is None


@pytest.mark.parametrize("layout", ["dense", "csr", "csc"])
def test_an_h5ad_of_anndata_0_6(layout, tmp_path):
    counts = np.arange(6.0).reshape(3, 2)
    with h5py.File(path := tmp_path / "old.h5ad", "w") as file:
        for name in "X", "raw.X":
            if layout == "dense":
                file[name] = counts
                continue
            matrix, group = sp.coo_array(counts).asformat(layout), file.create_group(name)
            group.attrs.update(h5sparse_format=layout, h5sparse_shape=counts.shape)
            group.update(data=matrix.data, indices=matrix.indices, indptr=matrix.indptr)
        file["obs"] = np.array([("a", 1), ("b", 2), ("c", 3)], [("index", "S4"), ("n", "i8")])
        file["var"] = np.array([("g",), ("h",)], [("index", "S4")])
        file["raw.var"] = np.array([("G",), ("H",)], [("index", "S4")])
    for name, genes in (None, "gh"), ("raw/X", "GH"):
        expected = pd.DataFrame(counts.T, [*genes], [*"abc"])
        assert arrays.open(path, name).to_pandas().equals(expected)


def test_a_large_file_is_what_h5py_reads(tmp_path):
    values = np.random.default_rng(0).poisson(1, (700, 900))
    with backends.small_blocks(300_000):
        arrays.realize(values, tmp_path / "dense.h5")
        arrays.realize(values, tmp_path / "sparse.h5", sparse=True)
    with h5py.File(tmp_path / "dense.h5") as dense, h5py.File(tmp_path / "sparse.h5") as sparse:
        same(dense["matrix"][:].T, values)
        parts = tuple(sparse["matrix"][name][:] for name in ("data", "indices", "indptr"))
        same(sp.csc_array(parts, tuple(sparse["matrix/shape"])).toarray(), values)


@pytest.mark.parametrize("kind", ["memory", "rle", "a.h5", "a.zarr"])
def test_sinks_take_any_grid_in_any_order(kind, named, tmp_path):
    make = {"memory": arrays.MemorySink, "rle": arrays.RleSink}.get(kind) or (
        lambda *given: arrays.FileSink(tmp_path / kind, *given, chunks=(2, 2))
    )
    grid = arrays.ArbitraryGrid([[1, 1, 4, 5], [5, 7]])
    with pytest.raises(ValueError, match="5 cells were written"), make((5, 7), int) as sink:
        sink.write_block(grid[0], arrays.read_block(named, grid[0]))
    with pytest.raises(ValueError, match="written already"), make((5, 7), int) as sink:
        for _ in range(7):
            sink.write_block(grid[0], arrays.read_block(named, grid[0]))
    assert not files_in(tmp_path)
    with make((5, 7), int, NAMES) as sink:
        for viewport in list(grid)[::-1]:
            sink.write_block(viewport, arrays.read_block(named, viewport) * 2)
    same(sink.result, VALUES * 2)
    with pytest.raises(ValueError, match="only inside"):
        sink.write_block(grid[0], VALUES[:1, :5])
    assert names(sink.result) == NAMES


def test_runs_are_merged_across_blocks():
    with backends.small_blocks(4):
        seed = arrays.realize(np.repeat([1, np.nan, 0], 8).reshape(4, 6).T, "rle").tree.seed
    same([seed.values, seed.ends], [[1, np.nan, 0], [8, 16, 24]])


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_a_file_is_replaced_only_when_asked_and_only_whole(name, tmp_path):
    x = arrays.realize(VALUES, path := tmp_path / name)
    with pytest.raises(InputError, match="it exists"):
        arrays.realize(x, path)
    with pytest.raises(ValueError, match="negative integer powers"):
        arrays.realize(x**-x, path, overwrite=True)
    same(arrays.realize(x + 1, path, overwrite=True), VALUES + 1)
    assert files_in(tmp_path) == [name]
    with pytest.raises(InputError, match="has changed since it was opened"):
        x.compute()


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_a_file_that_appears_meanwhile_is_kept(name, tmp_path):
    with pytest.raises(InputError, match="it exists"), arrays.FileSink(tmp_path / name, (0, 0)):
        arrays.realize(VALUES, tmp_path / name)
    same(arrays.open(tmp_path / name), VALUES)
    assert files_in(tmp_path) == [name]


def test_a_store_survives_an_interrupt_as_it_is_replaced(tmp_path, monkeypatch):
    arrays.realize(VALUES, path := tmp_path / "a.zarr")
    rename = Path.rename

    def interrupted(source, target):
        moved = rename(source, target)
        if source == path:
            raise KeyboardInterrupt
        return moved

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        arrays.realize(VALUES + 1, path, overwrite=True)
    same(arrays.open(path), VALUES)


def test_what_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "photos.zarr").mkdir()
    for to, message in {"photos.zarr": "another kind", "a.csv": "must end in"}.items():
        with pytest.raises(InputError, match=message):
            arrays.realize(VALUES, tmp_path / to, overwrite=True)
    with pytest.raises(InputError, match="local files only"):
        arrays.realize(VALUES, "memory://a.h5")
    with pytest.raises(InputError, match="under the name ''"):
        arrays.realize(VALUES, tmp_path / "a.h5", "")
    with pytest.raises(TypeError, match="takes numbers"):
        arrays.realize(VALUES.astype(str), tmp_path / "a.h5")
    assert files_in(tmp_path) == ["photos.zarr"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_anndatas_own_files(suffix, tmp_path):
    path = tmp_path / f"cells{suffix}"
    with pd.option_context("future.infer_string", False):  # which older anndata cannot write
        layers = {"by_column": sp.csc_array(VALUES.T * 2), "dense": VALUES.T * 3}
        var, obs = (pd.DataFrame(index=own) for own in NAMES)
        data = anndata.AnnData(sp.csr_array(VALUES.T), obs, var, layers=layers)
        data.raw = data
        getattr(data, f"write_{suffix[1:]}")(path)
    for name, factor in {None: 1, "raw/X": 1, "by_column": 2, "layers/dense": 3}.items():
        same(x := arrays.open(path, name), VALUES * factor)
        assert (names(x), x.is_sparse) == (NAMES, factor < 3)
    lazy = arrays.SummarizedExperiment.from_anndata(anndata.experimental.read_lazy(path))
    same(lazy[["e", "é"]].assays["dense"], VALUES[[4, 1]] * 3)
    if suffix == ".h5ad":
        backed = arrays.SummarizedExperiment.from_anndata(anndata.read_h5ad(path, backed="r"))
        same(backed.assays["X"], VALUES)
        with pytest.raises(InputError, match="not a file of Cell Ranger's"):
            arrays.SummarizedExperiment.from_10x(path)


@pytest.mark.filterwarnings("ignore::UserWarning")  # anndata's, which writes them all the same
@pytest.mark.parametrize("suffix", [".h5ad", ".zarr"])
def test_anndatas_names_may_be_categories(suffix, tmp_path):
    """As after `var_names = var["feature_name"]`, with a file of CELLxGENE's."""
    path, symbols = tmp_path / f"cells{suffix}", list("RQPQS")
    with pd.option_context("future.infer_string", False):
        data = anndata.AnnData(VALUES.T, var={"feature_name": pd.Categorical(symbols)})
        data.var_names = data.var["feature_name"]
        getattr(data, f"write_{suffix[1:]}")(path)
    assert names(arrays.open(path))[0] == symbols


def test_an_h5ad_that_r_wrote_is_turned_only_once(tmp_path):
    arrays.SummarizedExperiment({"X": VALUES}).to_anndata().write_h5ad(path := tmp_path / "a.h5ad")
    with h5py.File(path, "r+") as file:
        file["X"].attrs["rhdf5-NA.OK"] = 1
    same(arrays.open(path), VALUES)


@pytest.mark.parametrize(
    ("name", "ids", "symbols"),
    [("mm10", "genes", "gene_names"), ("matrix", "features/id", "features/name")],
)
def test_cell_ranger_2_and_3(name, ids, symbols, tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        backends.write_compressed(group := file.create_group(name), sp.csc_array(VALUES))
        group["shape"], group["barcodes"] = (5, 7), np.array(NAMES[1], "S18")
        group[ids], group[symbols] = np.char.encode(NAMES[0]), np.array(list("PQRQS"), "S")
    assert names(arrays.open(tmp_path / "a.h5")) == NAMES
    cells = arrays.SummarizedExperiment.from_10x(tmp_path / "a.h5")
    same(cells[cells.row_data.symbol == "Q"].assays["counts"], VALUES[[1, 3]])
    assert (names(cells), list(cells.row_data)) == (NAMES, ["symbol"])


def test_other_peoples_datasets(tmp_path):
    """Unwritten chunks, a foreign byte order, checksums, and a chunk that skipped its filter."""
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        options = {"chunks": (2, 3), "compression": "gzip"}
        file.create_dataset("holes", (5, 7), int, fillvalue=9, **options)[:2] = 1
        file.create_dataset("deep/big", data=VALUES.astype(">f4"), shuffle=True, **options)
        file.create_dataset("summed", data=VALUES > 1, fletcher32=True, **options)
        raw = file.create_dataset("raw", (2, 3), "u1", **options)
        raw.id.write_direct_chunk((0, 0), bytes(range(6)), filter_mask=1)
    same(arrays.open(path, "holes")[1:3, :2], [[1, 1], [9, 9]])
    same(arrays.open(path, "/deep/big").compute(), VALUES.astype("f4"), strict=True)
    same(arrays.open(path, "summed")[::2], VALUES[::2] > 1)
    same(arrays.open(path, "raw"), [[0, 1, 2], [3, 4, 5]])
    for name in (None, "deep", "nothing"):
        with pytest.raises(InputError, match="it holds deep/big, holes, raw, summed"):
            arrays.open(path, name)


@pytest.mark.parametrize(
    ("part", "place", "value", "message"),
    [
        ("indices", 3, 5, "indices lie outside"),
        ("indices", 3, -1, "indices lie outside"),
        ("indptr", 2, 0, "indptr is out of order"),
        ("indptr", 7, 99, "indptr is out of order"),
        ("shape", 1, 8, "do not fit"),
    ],
)
def test_a_damaged_sparse_file_is_refused(part, place, value, message, tmp_path):
    arrays.realize(VALUES, path := tmp_path / "a.h5", sparse=True)
    with h5py.File(path, "a") as file:
        file["matrix"][part][place] = value
    with pytest.raises(InputError, match=rf"a\.h5, matrix: .*{message}"):
        arrays.row_sums(arrays.open(path))


def test_damaged_foreign_and_future_files_are_refused(named, tmp_path):
    arrays.realize(named, path := tmp_path / "a.h5")
    with h5py.File(path) as file:
        sound, chunk = path.read_bytes(), file["matrix"].id.get_chunk_info(0)
    middle = chunk.byte_offset + chunk.size // 2
    for content, message in {
        sound[:middle] + b"\xff\xff" + sound[middle + 2 :]: "damaged",
        sound[:-100]: "damaged",
        b"gene,s1\n": "not an HDF5 file",
    }.items():
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            arrays.open(path).compute()
    arrays.realize(named, store := tmp_path / "a.zarr")
    zarr.open_array(store / "matrix").attrs["gpfdask"] = 2
    with pytest.raises(InputError, match="needs a newer gpfdask"):
        arrays.open(store)


@contextlib.contextmanager
def serving(folder, sent):
    app = flask.Flask(__name__, static_folder=folder, static_url_path="")

    @app.after_request
    def count(response):
        sent.append(response.content_length if "Range" in flask.request.headers else 0)
        return response

    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()


def test_a_slice_of_a_remote_file_fetches_little_of_it(named, tmp_path):
    values, sent = np.random.default_rng(0).random((1500, 1500)), []
    arrays.realize(values, tmp_path / "a.h5")
    arrays.realize(named, tmp_path / "a.zarr", sparse=True)
    with serving(tmp_path, sent) as url:
        same(arrays.open(f"{url}/a.h5")[:3, :2], values[:3, :2])
        assert 0 < sum(sent) < values.nbytes / 5
        same(remote := arrays.open(f"{url}/a.zarr", "matrix"), VALUES)
        assert names(remote) == NAMES
        with pytest.raises(InputError, match="no such file"):
            arrays.open(f"{url}/b.h5")


def test_any_file_system_of_fsspec_will_do(named, tmp_path):
    arrays.realize(named, tmp_path / "a.h5", sparse=True)
    fsspec.filesystem("memory").put_file(tmp_path / "a.h5", "/arrays/a.h5")
    same(arrays.col_sums(arrays.open("memory://arrays/a.h5")), VALUES.sum(0))
    with pytest.raises(InputError, match="Protocol not known"):
        arrays.open("nowhere://a.h5")
