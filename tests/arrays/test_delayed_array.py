import builtins
import pickle
import subprocess
import sys

import dask
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from gpfdask import InputError, arrays
from gpfdask.arrays import DelayedArray
from gpfdask.arrays.grids import block_shape
from tests.arrays import backends

VALUES = np.arange(12).reshape(3, 4)
same = np.testing.assert_array_equal


@pytest.fixture
def x():
    return DelayedArray(VALUES, [list("abc"), list("wxyz")])


def names(x):
    return ["".join(own) if own is not None else None for own in x.dimnames]


def tree(x, capsys):
    x.showtree()
    return [line.split(": ")[1] for line in capsys.readouterr().out.splitlines()]


def test_names_select_and_follow_each_operation(x):
    same(x[["c", "a"], ["z", "w", "z"]], [[11, 8, 11], [3, 0, 3]])
    assert x["b", "y"] == 6
    assert names(x[::-1, [True, False, True, False]]) == ["cba", "wy"]
    assert names(x["b"]) == ["wxyz"]
    assert names(np.log1p(VALUES * x).T) == ["wxyz", "abc"]
    assert names(VALUES + x[:1]) == [None, "wxyz"]
    assert names(arrays.rbind([x, VALUES[0], x[:1]])) == ["abca", "wxyz"]
    assert names(arrays.cbind([x, x[:, "w"]])) == ["abc", "wxyz"]
    assert names(np.stack([x, x], 1)) == ["abc", None, "wxyz"]
    assert names(arrays.col_ranks(x)) == ["wxyz", "abc"]
    assert names(arrays.row_diffs(x)) == ["abc", "xyz"]
    pd.testing.assert_frame_equal(DelayedArray(x.to_pandas()).to_pandas(), x.to_pandas())


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (3, IndexError, "position 3 is outside an axis of 3"),
        ((0, [0, -5]), IndexError, "position -5"),
        ((0, 0, 0), IndexError, "too many"),
        ([True], IndexError, "mask of 1"),
        ([0.5], IndexError, "not float64"),
        ([[0]], IndexError, "one dimension"),
        (slice("a", "c"), IndexError, "give names as a list"),
        (["a", "q"], KeyError, "'q' is not among"),
    ],
)
def test_a_bad_key_fails_at_once(x, key, error, message):
    with pytest.raises(error, match=message):
        x[key]


def test_an_ambiguous_name_is_refused(x):
    twice = x[[0, 0, 1]]
    same(twice["b"], VALUES[1])
    with pytest.raises(KeyError, match="'a' is the name of several"):
        twice["a"]


def test_the_tree_is_simplified(x, capsys):
    order = np.array([2, 0, 1])
    assert tree(x.T.T[order][order.argsort()][:, ::-1][:, ::-1], capsys) == ["NumpySeed"]
    assert tree(np.sqrt(x.T + 1)[1:, ::2][:2].T, capsys) == [
        "Elementwise add, sqrt",
        "Subset",
        "NumpySeed",
    ]
    three = arrays.rbind([arrays.rbind([x, x]), x])
    assert tree(three, capsys) == ["Bind along axis 0", *["NumpySeed"] * 3]


def test_a_small_slice_reads_only_its_own_cells():
    spy = backends.Spy(np.broadcast_to(1.0, (10**6, 10**6)))
    x = DelayedArray(spy)
    y = arrays.cbind([np.log(x.T + 1) * x.T.T.T[:, :1], x])
    y[5] = 0
    assert spy.cells == 0
    same((y * y)[[7, 3, 7], 2:4], np.full((3, 2), np.log(2) ** 2))
    assert spy.cells == 2 * 2 + 2
    assert y[5, 9] == 0 and spy.cells == 6
    with pytest.raises(InputError, match="take a subset, or realize it"):
        y.compute()


def test_long_chains_neither_recurse_nor_multiply():
    spy = backends.Spy(np.ones((2, 300)))
    x = DelayedArray(spy)
    for _ in range(300):
        x = (x + x) / 2
    for column in range(300):
        x[0, column] = column
    for _ in range(40):
        x[1] += 1
    same(x, [np.arange(300), np.full(300, 41)])
    assert len(spy.asked) <= 41


def test_assignment_changes_one_array_alone(x):
    before, row = x + 0, np.ones(4, int)
    x["a"] = row
    shifted = x + row
    row[:] = 7
    x *= 2
    same(x, [[2] * 4, *VALUES[1:] * 2])
    same(shifted[0], [2] * 4)
    same(before, np.arange(12).reshape(3, 4))
    with pytest.raises(TypeError, match="in place"):
        x /= 2
    with pytest.raises(ValueError, match="do not fit"):
        x[0] = [1, 2]


def test_numpy_and_pandas_take_it(x):
    for delayed in (
        np.where(x > 4, x, 0),
        np.hstack([x, x]),
        np.round(x / 3, 1),
        x.to_pandas() + x,
    ):
        assert isinstance(delayed, DelayedArray)
    assert (np.mean(x), np.median(x), np.allclose(x, VALUES)) == (5.5, 5.5, True)
    same(np.var(x, axis=0, ddof=1, keepdims=True), [[16] * 4])
    same(np.clip(x, min=np.arange(4) * 3)[:, 1:], VALUES.clip(min=np.arange(4) * 3)[:, 1:])
    same(np.nanmean(np.where(x > 3, x, np.nan), 0), [6, 7, 8, 9])
    same(x[x % 5 == 0], [0, 5, 10])
    same(x[x[:, 0] > 0], VALUES[1:])
    same(x.to_dask(arrays.RegularGrid(x.shape, (2, 3)))[1:, ::2].sum(0), [12, 16])
    same(pickle.loads(pickle.dumps(np.log1p(x)[1:])), np.log1p(VALUES[1:]))
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(x, 0)
    assert [list(row) for row in x] == VALUES.tolist()


def test_names_in_another_order_are_refused():
    x = DelayedArray(pd.DataFrame({"a": [2.0], "b": [9.0]}))
    sizes, turned = pd.Series({"b": 3.0, "a": 2.0}), x[:, ::-1]
    for attempt in (
        lambda: x / sizes,
        lambda: x - turned,
        lambda: x @ sizes,
        lambda: x[:, sizes > 2],
        lambda: arrays.rbind([x, turned]),
        lambda: arrays.colsum(x, sizes),
        lambda: arrays.row_weighted_means(x, sizes),
    ):
        with pytest.raises(ValueError, match="in another order"):
            attempt()
    assert (x / sizes.loc[x.dimnames[1]]).compute().tolist() == [[1, 3]]
    assert arrays.cbind([x, turned]).compute().tolist() == [[2, 9, 9, 2]]


@pytest.mark.parametrize("kind", [np.array, sp.csc_array])
def test_arithmetic_on_counts_does_not_overflow(kind):
    counts = DelayedArray(kind(np.array([[50_000, 0]], np.int32)))
    depths = DelayedArray(kind(np.array([[3, 200]], np.uint8)))
    assert (counts * 1_000_000 / 50_000).compute().tolist() == [[1e6, 0]]
    assert (counts**2).compute().tolist() == [[50_000**2, 0]]
    assert (depths - depths[:, ::-1]).compute().tolist() == [[-197, 197]]
    depths += 100
    assert depths.compute().tolist() == [[103, 300]]


@pytest.mark.parametrize("kind", [np.array, sp.csc_array])
def test_a_product_of_counts_does_not_overflow(kind):
    counts = DelayedArray(kind(np.full((1, 3), 50_000, np.int32)))
    assert (counts @ counts.T).tolist() == [[3 * 50_000**2]]


def test_missing_values_of_pandas_and_masks_become_nan():
    frame = pd.DataFrame({"a": pd.array([1, None], "Int8"), "b": [True, False]})
    same(DelayedArray(frame), [[1, 1], [np.nan, 0]])
    same(DelayedArray(np.ma.masked_equal([1, 2], 2)), [1, np.nan])


def test_sparse_stays_sparse_where_zero_comes_out_as_zero():
    x, sizes = DelayedArray(sp.csr_array(VALUES % 3)), np.arange(1, 5)
    assert all(y.is_sparse for y in (np.log2(x / sizes + 1), x * x.T.T, x > 0, np.expm1(x)[::-1]))
    same(x[x > 9], [])
    assert not any(y.is_sparse for y in (x + 1, x - sizes, x / (sizes - 1), x == 0))


def test_a_sparse_sum_of_float32_keeps_small_counts():
    x = DelayedArray(sp.csr_array(np.float32([[2**24, *[1] * 1000]])))
    same(x.sum(), np.float32(2**24 + 1000), strict=True)


def test_what_would_be_ignored_or_misplaced_is_refused(x):
    with pytest.raises(TypeError, match="does not take initial="):
        DelayedArray(sp.csr_array(VALUES)).max(initial=99)
    with pytest.raises(ValueError, match=r"3 x 4 and 3 do not fit in subtract; .*\[:, None\]"):
        x - arrays.row_means(x)


def test_the_corners_are_shown():
    spy = backends.Spy(np.arange(2000).reshape(20, 100) / 2)
    x = DelayedArray(spy, [[f"<g{row}>" for row in range(20)], None])
    title, head, first, *_, last = (" ".join(line.split()) for line in repr(x).splitlines())
    assert (title, head) == ("<DelayedArray 20 x 100 float64>", "0 1 2 ... 97 98 99")
    assert first == "<g0> 0 0.5 1 ... 48.5 49 49.5"
    assert last == "<g19> 950 950.5 951 ... 998.5 999 999.5"
    assert spy.cells == 36
    assert "&lt;g0&gt;" in x._repr_html_() and "<g0>" not in x._repr_html_()
    assert [repr(y).count("\n") for y in (x[0], x[:0], x[:2, :, None])] == [8, 0, 3]


def test_a_seed_needs_only_a_shape_and_extract():
    class Table:
        shape, dimnames = (9, 9), (None, list("123456789"))

        def extract(self, index):
            return np.outer(index[0] + 1, index[1] + 1)

    assert (DelayedArray(Table()).dtype, DelayedArray(Table())[6, "8"]) == (int, 56)
    Table.extract = lambda *_: np.zeros((1, 1))
    with pytest.raises(ValueError, match=r"Table.extract gave the shape \(1, 1\), not \(9, 9\)"):
        DelayedArray(Table()).compute()


def test_grids_are_those_of_r():
    forms = "hypercube", "scale", "first", "last"
    shapes = [block_shape((1000, 50), 5000, form) for form in forms]
    assert shapes == [(100, 50), (316, 15), (1000, 5), (100, 50)]
    grid = arrays.RegularGrid((5, 4), (2, 3))
    assert [view.start for view in grid] == [(0, 0), (2, 0), (4, 0), (0, 3), (2, 3), (4, 3)]
    assert (grid[-1], grid[4], grid[2, 1].shape) == (grid[2, 1], grid[1, 1], (1, 1))
    with pytest.raises(ValueError, match="in order"):
        arrays.ArbitraryGrid([[3, 2]])
    with pytest.raises(ValueError, match="does not fit"):
        arrays.block_apply(len, VALUES, grid)
    with pytest.raises(ValueError, match="does not lie in"):
        arrays.read_block(VALUES, grid[2])


def test_blocks_take_whole_chunks_even_of_a_subset():
    spy = backends.Spy(np.zeros((100, 100)))
    spy.chunks = (10, 10)
    x = DelayedArray(spy)[3:, np.arange(100) % 7 > 0].T
    with backends.small_blocks(400):
        x.compute()
        assert arrays.row_grid(x).shape[1] == arrays.col_grid(x).shape[0] == 1
    touched = [len(np.unique(rows // 10)) * len(np.unique(cols // 10)) for rows, cols in spy.asked]
    assert sum(touched) == 100 and max(touched) <= 4


def test_block_reduce_goes_in_order_and_stops_early():
    spy = backends.Spy(np.arange(1000))
    grid = arrays.RegularGrid(spy.shape, (2,))
    with dask.config.set(scheduler="threads", num_workers=2):
        firsts = arrays.block_reduce(
            lambda seen, block: [*seen, block[0]], spy, [], grid, until=lambda seen: len(seen) == 5
        )
    assert firsts == [0, 2, 4, 6, 8] and spy.cells <= 16


def test_it_runs_on_a_cluster(client, tmp_path):
    values = sp.random_array((30, 200), density=0.6, rng=0)
    with client.as_current(), dask.config.set({"gpfdask.block-size": "4kB"}):
        x = arrays.realize(np.log1p(DelayedArray(values)), tmp_path / "logs.h5")
        expected = np.log1p(values.toarray())
        same(arrays.row_medians(x), np.median(expected, 1))
        np.testing.assert_allclose(arrays.row_sds(x), expected.std(1, ddof=1))
        same(DelayedArray(x.to_dask().persist()) + 1, expected + 1)


def test_help_lists_its_names_and_a_star_import_hides_no_builtin():
    assert {"realize", "row_medians", "SummarizedExperiment"} <= set(arrays.__all__)
    assert not set(arrays.__all__) & set(dir(builtins))


def test_the_extra_is_needed_only_on_use_and_then_says_what_to_install():
    script = (
        "import pydoc, sys; sys.modules['zarr'] = None; import gpfdask as gpf;"
        " print(pydoc.render_doc(gpf)); gpf.arrays.open"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "package gpfdask" in done.stdout
    assert 'needs zarr. In a clone of gpfdask, run: pip install ".[arrays]"' in done.stderr
