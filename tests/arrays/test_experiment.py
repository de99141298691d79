import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gpfdask.regions as gl
from gpfdask import InputError, arrays
from gpfdask.arrays import SummarizedExperiment
from tests.arrays import backends

COUNTS = np.arange(12).reshape(4, 3) % 5
ROWS = pd.DataFrame(
    {
        "chr": ["1", "1", "2", "1"],
        "start": [0, 10, 0, 15],
        "stop": [10, 20, 30, 40],
        "strand": pd.Categorical(["+", "-", "*", "+"]),
    },
    list("abcd"),
)
COLUMNS = pd.DataFrame({"age": [30, 40, 50], "sick": [True, False, True]}, list("xyz"))
LOOSELY = {"check_dtype": False, "check_categorical": False}
same, same_frame = np.testing.assert_array_equal, pd.testing.assert_frame_equal


@pytest.fixture
def experiment():
    assays = {"counts": sp.csc_array(COUNTS), "halves": backends.Spy(COUNTS / 2)}
    return SummarizedExperiment(assays, ROWS, COLUMNS, {"genome": "hg38"})


def check(found, rows=slice(None), columns=slice(None), **options):
    assert list(found.assays) == ["counts", "halves"]
    for name, values in {"counts": COUNTS, "halves": COUNTS / 2}.items():
        expected = pd.DataFrame(values, ROWS.index, COLUMNS.index).iloc[rows, columns]
        same_frame(found.assays[name].to_pandas(), expected)
    same_frame(found.row_data, ROWS.iloc[rows], **options)
    same_frame(found.col_data, COLUMNS.iloc[columns], **options)
    assert found.metadata == {"genome": "hg38"}


def test_subsets_stay_aligned_and_read_nothing(experiment):
    subsets = experiment[["d", "a", "d"], experiment.col_data.sick], experiment[1], experiment[:0]
    assert "assay counts: 4 x 3 int64, sparse" in repr(experiment)
    assert not experiment.assays["halves"].tree.seed.asked
    check(subsets[0], [3, 0, 3], [0, 2])
    check(subsets[1], [1])
    assert subsets[2].shape == (0, 3)


def test_subset_by_overlaps(experiment):
    regions = pd.DataFrame({"chr": ["1", "3"], "start": [10, 0], "stop": [16, 99]})
    check(experiment.subset_by_overlaps(regions), [1, 3])
    check(experiment.subset_by_overlaps(regions.assign(strand="-")), [1])
    check(experiment.subset_by_overlaps(regions, invert=True), [0, 2])
    check(experiment.subset_by_overlaps(regions.assign(strand=-1)), [1])
    with pytest.warns(UserWarning, match="matched: 'chr1' as '1'"):
        check(experiment.subset_by_overlaps(regions.assign(chr=["chr1", "chr3"])), [1, 3])
    with pytest.warns(UserWarning, match="one has '1', the other 'LG1'"):
        assert experiment.subset_by_overlaps(regions.assign(chr="LG1")).shape == (0, 3)
    with pytest.raises(ValueError, match="row_data lacks chr, start, stop"):
        SummarizedExperiment({"counts": COUNTS}).subset_by_overlaps(regions)


def test_subset_by_the_regions_of_a_dataset(experiment, client):
    frames = gl.from_pandas(pd.DataFrame({"chr": ["1", "3"], "start": [10, 0], "stop": [16, 99]}))
    check(experiment.subset_by_overlaps(frames), [1, 3])
    check(experiment.subset_by_overlaps(frames.to_GMQLDataset()), [1, 3])
    with pytest.raises(TypeError, match="a frame or a dataset"):
        experiment.subset_by_overlaps("genes.bed")


def test_what_would_break_the_alignment_is_refused(experiment):
    experiment.col_data["size"] = arrays.col_sums(experiment.assays["counts"])
    experiment.assays["shares"] = experiment.assays["counts"] / experiment.col_data["size"]
    same(experiment[:, "z"].assays["shares"], COUNTS[:, 2:] / COUNTS[:, 2].sum())
    with pytest.raises(ValueError, match="is 3 x 4, not 4 x 3"):
        experiment.assays["turned"] = COUNTS.T
    with pytest.raises(ValueError, match="number 0 is 'z', where 'x' is expected"):
        experiment.assays["reversed"] = experiment.assays["counts"][:, ::-1]
    with pytest.raises(ValueError, match="not in the same order"):
        SummarizedExperiment(experiment.assays, col_data=COLUMNS[::-1])
    with pytest.raises(ValueError, match="describes 2, not 3"):
        SummarizedExperiment(experiment.assays, col_data=COLUMNS[:2])
    experiment.col_data.loc["w"] = experiment.col_data.loc["x"]
    with pytest.raises(ValueError, match="changed in place"):
        experiment[:2]
    assert list(COLUMNS) == ["age", "sick"]


def test_an_assay_is_changed_in_place_in_one_experiment_alone(experiment):
    other = experiment[:]
    other.assays["counts"]["a", "x"] = 9
    assert other.assays["counts"][0, 0] == 9
    check(experiment)


def test_a_frame_is_replaced_only_by_one_in_the_same_order(experiment):
    experiment.col_data = experiment.col_data.join(pd.DataFrame({"site": [2, 1]}, ["z", "x"]))
    experiment.row_data = experiment.row_data.drop(columns="strand")
    assert experiment["a", "z"].col_data.site.item() == 2
    assert list(experiment.row_ranges) == ["chr", "start", "stop"]
    for frame in COLUMNS[::-1], COLUMNS.reset_index(drop=True), COLUMNS[:2]:
        with pytest.raises(ValueError, match="must have the index of the old"):
            experiment.col_data = frame


def test_scanpys_marker_genes_keep_their_clusters(tmp_path):
    markers = np.rec.fromarrays([["CD3E", "IL7R"], ["MS4A1", "CD79A"]], [("T", "O"), ("B", "O")])
    saved = SummarizedExperiment({"counts": COUNTS}, metadata={"markers": markers})
    expected = {"markers": {"T": ["CD3E", "IL7R"], "B": ["MS4A1", "CD79A"]}}
    assert saved.save(tmp_path / "a.h5").metadata == expected


def test_numbers_can_be_names():
    patients = pd.DataFrame({"id": [7, 5, 6], "age": [1, 2, 3]}).set_index("id")
    experiment = SummarizedExperiment({"counts": COUNTS}, col_data=patients)
    back = SummarizedExperiment.from_xarray(experiment.to_xarray())
    assert (back.dimnames[0], back[:, "5"].col_data.age.item()) == (None, 2)


def test_binding(experiment):
    check(SummarizedExperiment.rbind([experiment[:1], experiment[1:]]))
    check(SummarizedExperiment.cbind([experiment[:, 2], experiment[:, :2]]), columns=[2, 0, 1])
    with pytest.raises(ValueError, match="rows of the experiments are not in the same order"):
        SummarizedExperiment.cbind([experiment, experiment[::-1]])
    moved = SummarizedExperiment(experiment.assays, ROWS.assign(stop=ROWS.stop + 1))
    with pytest.raises(ValueError, match="differ in 'stop'"):
        SummarizedExperiment.cbind([experiment, moved])


@pytest.mark.parametrize("name", ["a.h5", "a.zarr"])
def test_saving_and_loading(name, experiment, tmp_path):
    check(experiment.save(tmp_path / name))
    moved = (tmp_path / name).rename(tmp_path / f"moved {name}")
    check(loaded := SummarizedExperiment.load(moved))
    assert loaded.assays["counts"].is_sparse
    same(arrays.open(moved, "counts"), COUNTS)
    check(loaded[::-1].save(moved, overwrite=True), slice(None, None, -1))
    bare = SummarizedExperiment({"counts": COUNTS}, metadata={"sums": COUNTS.sum(0)})
    bare = bare.save(tmp_path / f"bare {name}")
    assert (bare.shape, bare.dimnames, bare.metadata) == ((4, 3), (None, None), {"sums": [8, 7, 6]})


def test_what_cannot_be_saved_or_loaded_is_refused(experiment, tmp_path):
    with pytest.raises(InputError, match="cannot be saved under the name"):
        SummarizedExperiment({"../a": COUNTS}).save(tmp_path / "a.zarr")
    experiment.metadata["when"] = object()
    with pytest.raises(InputError, match=r"metadata\['when'\] cannot be saved"):
        experiment.save(tmp_path / "a.h5")
    assert not list(tmp_path.iterdir())
    arrays.realize(COUNTS, tmp_path / "a.h5")
    with pytest.raises(InputError, match="not a saved experiment"):
        SummarizedExperiment.load(tmp_path / "a.h5")


@pytest.mark.parametrize("lazy", [False, True])
def test_to_and_from_anndata(lazy, experiment, tmp_path):
    data = experiment.to_anndata(lazy=lazy)
    assert isinstance(data.X, da.Array if lazy else sp.csr_array)
    assert bool(experiment.assays["halves"].tree.seed.asked) != lazy
    assert (list(data.obs_names), list(data.var.stop)) == (list("xyz"), [10, 20, 30, 40])
    same(data.layers["halves"], COUNTS.T / 2)
    check(SummarizedExperiment.from_anndata(data, x="counts"), **LOOSELY)
    data.write_h5ad(tmp_path / "a.h5ad")
    same(arrays.open(tmp_path / "a.h5ad", "halves")[["d", "a"]], COUNTS[[3, 0]] / 2)
    view = SummarizedExperiment.from_anndata(data[1:, [0, 1, 2]], x="counts")
    check(view, slice(3), slice(1, None), **LOOSELY)


@pytest.mark.filterwarnings("ignore:The 'future.infer_string' option")
@pytest.mark.parametrize("infer_string", [True, False])
@pytest.mark.parametrize("dtype", ["str", "string", "category", object])
def test_anndata_can_write_any_kind_of_text(dtype, infer_string, experiment, tmp_path):
    experiment.col_data["site"] = pd.Series(["é", None, "é"], COLUMNS.index, dtype)
    with pd.option_context("future.infer_string", infer_string):
        experiment.to_anndata().write_h5ad(tmp_path / "a.h5ad")
    assert anndata.read_h5ad(tmp_path / "a.h5ad").obs.site.value_counts().to_dict() == {"é": 2}


def test_to_and_from_xarray(experiment):
    data = experiment.to_xarray()
    back = SummarizedExperiment.from_xarray(data.transpose())
    assert not experiment.assays["halves"].tree.seed.asked
    assert data.halves.sel(feature="b", sample="y") == 2
    same(data.counts.groupby("sick").sum().sel(sick=True), COUNTS[:, [0, 2]].sum(1))
    check(back, **LOOSELY)
    with pytest.raises(ValueError, match="two of the dimensions"):
        SummarizedExperiment.from_xarray(data.rename(sample="cell"))
