"""All 74 statistics against R's matrixStats, and the others against NumPy and pandas."""

import inspect
import re

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import scipy.stats

from gpfdask import arrays
from tests.arrays import backends

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def matrices():
    random = np.random.default_rng(1)
    ties = random.integers(-2, 4, (13, 40)) * (random.random((13, 40)) < 0.6) * 1.0
    ties[3], ties[:, 5], ties[7] = 0, 0, 1
    gaps = np.where(random.random(ties.shape) < 0.1, np.nan, ties)
    gaps[4], gaps[:, 8], gaps[5, 1:], gaps[6, 2:], gaps[9, 3:] = [np.nan] * 5
    reals = random.normal(1e3, 1, (30, 9))
    infinite = np.array(
        [[1, np.inf, 2, 0], [-np.inf, 0, 0, np.inf], [0, 3, -np.inf, 5], [1, 0, 2, 2]]
    )
    return {
        "ties": ties.astype(np.int32),
        "gaps": gaps,
        "reals": reals,
        "long": random.poisson(2, (3, 300)).astype(np.int32),
        "logical": ties[:6, :7] > 0,
        "infinite": infinite,
        "thin": reals[:3, :1],
        "empty": np.empty((3, 0)),
    }


MATRICES = matrices()
NA_RM = [{}, {"na_rm": True}]
SCALES = [
    *NA_RM,
    {"na_rm": True, "diff": 2},
    {"na_rm": True, "diff": 0},
    {"na_rm": True, "trim": 0.2},
]
WEIGHTED = [*NA_RM, {"w": "weights"}, {"w": "weights", "na_rm": True}]
VALUES = [{**own, **more} for own in ({}, {"value": 0}, {"value": np.nan}) for more in NA_RM]
PROBS = [0, 0.1, 0.25, 1 / 3, 0.5, 0.9, 1]
SHARED_OPTIONS = {
    "Sums2 Means2 Mins Maxs Ranges Prods LogSumExps Medians IQRs": NA_RM,
    "AnyNAs AnyMissings Cumsums Cumprods Cummins Cummaxs": [{}],
    "VarDiffs SdDiffs MadDiffs IQRDiffs": SCALES,
    "WeightedMeans WeightedVars WeightedSds WeightedMedians": WEIGHTED,
    "Counts Alls Anys": VALUES,
    "Vars Sds": [*NA_RM, {"center": "centers", "na_rm": True}],
    "WeightedMads": [*WEIGHTED, {"w": "weights", "center": "centers", "na_rm": True}],
    "Mads": [*NA_RM, {"center": "centers", "constant": 1, "na_rm": True}],
    "Quantiles": [*NA_RM, *({"probs": PROBS, "type": n, "na_rm": True} for n in range(1, 10))],
    "Ranks": [{}, *({"ties_method": own} for own in ("average", "first", "last", "min", "dense"))],
    "Diffs": [{}, {"lag": 2, "differences": 2}],
    "Tabulates": [{}, {"values": [1, 0, 7]}],
    "OrderStats": [{"which": 1}, {"which": 3}],
    "Collapse": [{"idxs": "places"}],
    "AvgsPerColSet": [{"sets": [[0, 2], [1, 2]]}],
}
OPTIONS = {name: options for names, options in SHARED_OPTIONS.items() for name in names.split()}


def in_r(prefix, name):
    return "colAvgsPerRowSet" if (prefix, name) == ("col", "AvgsPerColSet") else prefix + name


def in_python(name):
    words = re.findall(r"IQRs?|NAs|[A-Z]?[a-z0-9]+", name)
    return getattr(arrays, "_".join(words).lower())


def r_takes_it(name, options, kind, length):
    """What is left out is what R refuses."""
    if name == "Tabulates":
        return kind in ("ties", "gaps", "long", "logical")
    if name == "OrderStats":
        return kind not in ("gaps", "logical") and options["which"] <= length
    if name in ("Collapse", "AvgsPerColSet"):
        return kind not in ("thin", "empty")
    return True


def cases(name):
    for kind, values in MATRICES.items():
        for prefix, (count, length) in ("row", values.shape), ("col", values.shape[::-1]):
            vectors = {
                "weights": np.arange(1, length + 1) * 7 % 5 * 0.75,
                "centers": np.arange(count) % 3 * 0.5,
                "places": np.arange(count) * 3 % max(length, 1),
            }
            for options in OPTIONS[name]:
                if r_takes_it(name, options, kind, length):
                    given = {key: vectors.get(str(own), own) for key, own in options.items()}
                    yield kind, in_r(prefix, name), given


def r_value(value):
    if isinstance(value, str):
        return f'"{value}"'
    if isinstance(value, bool):
        return str(value).upper()
    numbers = ", ".join(map(repr, np.ravel(value).astype(float).tolist()))
    return f"as.double(c({numbers.replace('nan', 'NA').replace('inf', 'Inf')}))"


def r_call(kind, function, options):
    words = ["drop = FALSE"] * function.endswith("Quantiles")
    for key, value in options.items():
        if key == "sets":
            words.append(f"S = matrix({r_value(np.add(value, 1))}, ncol = {len(value)})")
            words += ["FUN = colMeans"] * function.startswith("col")
        else:
            words.append(
                f"{key.replace('_', '.')} = {r_value(value + 1 if key == 'idxs' else value)}"
            )
    needs_numbers = kind == "logical" and not re.search("Any|All|Count|Tabul|Sums|Means", function)
    matrix = f"({kind} + 0L)" if needs_numbers else kind
    matrix = f'`storage.mode<-`({kind}, "integer")' if "Tabulates" in function else matrix
    return f"show({function}({', '.join([matrix, *words])}))"


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """R's result for each call, from one run of R."""
    lines = [
        "options(matrixStats.vars.formula.freq = 0)",
        'show <- function(y) cat(NROW(y), sprintf("%.17g", as.double(y)), "\\n")',
    ]
    for kind, values in MATRICES.items():
        mode = {"i": "integer", "b": "logical", "f": "double"}[values.dtype.kind]
        lines.append(f"{kind} <- matrix(as.{mode}({r_value(values.T)}), {len(values)})")
    calls = [r_call(*case) for name in OPTIONS for case in cases(name)]
    script = tmp_path_factory.mktemp("r") / "statistics.R"
    script.write_text("\n".join(lines + calls))
    printed = backends.r(f'suppressWarnings(source("{script}"))', "matrixStats")
    rows = [np.array(line.replace("NA", "nan").split(), float) for line in printed.splitlines()]
    return dict(zip(calls, rows, strict=True))


def test_none_of_r_is_left_out():
    exported = backends.r('cat(getNamespaceExports("matrixStats"))', "matrixStats").split()
    ours = {in_r(prefix, name) for name in OPTIONS for prefix in ("row", "col")}
    assert ours == {name for name in exported if name.startswith(("row", "col"))}
    assert len(ours) == 74


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(("backend", "cells"), [("numpy", 10**6), ("csc", 10**6), ("mixed", 150)])
def test_it_equals_r(name, backend, cells, answers, tmp_path):
    wrong = []
    for number, (kind, function, options) in enumerate(cases(name)):
        chosen = ("numpy", "csr", "csc")[number % 3] if backend == "mixed" else backend
        x = backends.ALL[chosen](MATRICES[kind], tmp_path)
        with backends.small_blocks(cells):
            found = np.asarray(in_python(function)(x, **options), float)
        height, *expected = answers[r_call(kind, function, options)]
        if (
            found.size != len(expected)
            or (found.size and len(found) != height)
            or not np.allclose(found.ravel("F"), expected, 1e-9, 1e-12, equal_nan=True)
        ):
            wrong.append((kind, function, options, found.ravel("F")[:8], np.array(expected[:8])))
    assert not wrong


@pytest.mark.parametrize("backend", backends.ALL)
def test_every_backend_equals_r(backend, answers, tmp_path):
    x = backends.ALL[backend](MATRICES["gaps"], tmp_path)
    with backends.small_blocks(15):
        for name in ("rowMedians", "colMedians", "rowVars", "colMads"):
            expected = answers[r_call("gaps", name, {"na_rm": True})][1:]
            np.testing.assert_allclose(in_python(name)(x, na_rm=True), expected)


@pytest.mark.parametrize("length", [1, 13, 25, 300, 5000])
def test_long_rows_of_awkward_values_against_scipy(length):
    random = np.random.default_rng(length)
    rows = np.array(
        [
            random.normal(size=length),
            1 + random.integers(0, 50, length) * np.finfo(float).eps,
            np.where(random.random(length) < 0.9, 1 + random.random(length) * 1e-12, -1e300),
            random.choice([-np.inf, -0.0, 0.0, 5e-324, np.inf], length),
            np.arange(length)[::-1],
            np.minimum(np.arange(length), np.arange(length)[::-1]),
            random.poisson(0.3, length),
        ]
    )
    for ours, theirs in {"average": "average", "first": "ordinal", "dense": "dense"}.items():
        ranks = arrays.row_ranks(rows, ties_method=ours)
        np.testing.assert_array_equal(ranks, scipy.stats.rankdata(rows, theirs, axis=1))
    for x in (rows, sp.csr_array(rows)):
        np.testing.assert_array_equal(arrays.row_medians(x), np.median(rows, 1))
        probs = random.random(5)
        expected = np.quantile(rows, probs, 1, method="inverted_cdf").T
        np.testing.assert_array_equal(arrays.row_quantiles(x, probs, type=1), expected)


def test_random_ranks_depend_on_the_seed_alone():
    values = MATRICES["ties"]
    ranks = arrays.row_ranks(values, ties_method="random")
    whole = ranks.compute()
    assert (np.sort(whole) == np.arange(1, 41)).all()
    assert (whole >= arrays.row_ranks(values, ties_method="min")).all()
    assert (whole <= arrays.row_ranks(values, ties_method="max")).all()
    assert (whole[3] != whole[7]).any()  # rows that are all but constant
    np.testing.assert_array_equal(ranks[[7, 3], 5:], whole[[7, 3], 5:])
    assert (whole != arrays.row_ranks(values, ties_method="random", seed=1)).any()


def test_rows_and_cols_choose_from_the_weights_and_centers_too():
    values, w, center = MATRICES["reals"], np.arange(30.0), np.arange(9.0)
    x = arrays.DelayedArray(values, [None, list("abcdefghi")])
    found = arrays.col_weighted_mads(x, w, center=center, rows=slice(5, 20), cols=["d", "a"])
    expected = arrays.col_weighted_mads(values[5:20, [3, 0]], w[5:20], center=center[[3, 0]])
    np.testing.assert_array_equal(found, expected)
    assert list(inspect.signature(arrays.col_sds).parameters) == [
        "x",
        "na_rm",
        "center",
        "rows",
        "cols",
    ]


def test_sets_take_a_statistic_of_their_own_direction():
    x = arrays.DelayedArray(values := MATRICES["reals"][:3, :3], [list("abc"), list("xyz")])
    found = arrays.col_avgs_per_row_set(x, {"all": list("abc")}, arrays.col_medians, cols=[2, 0])
    assert found.loc["all"].to_dict() == {
        "z": np.median(values[:, 2]),
        "x": np.median(values[:, 0]),
    }


def test_a_variance_loses_no_digits_to_a_large_mean():
    values = 1e9 + np.random.default_rng(0).random((2, 500))
    with backends.small_blocks(20):
        np.testing.assert_allclose(arrays.row_vars(values), (values - 1e9).var(1, ddof=1), 1e-6)


def test_a_huge_sparse_matrix_is_never_made_dense():
    """It has 10 ** 11 cells."""
    rows, columns = np.array([0, 0, 7, 99_999]), np.array([5, 999_999, 5, 0])
    x = arrays.DelayedArray(sp.csc_array(([1, 3, 7, 15], (rows, columns)), (10**5, 10**6)))
    logs = np.log2(x / np.ones(10**6) + 1)
    logs[7, :3] = 9
    assert arrays.row_sums(logs)[[0, 1, 7]].tolist() == [3, 0, 30]
    assert arrays.col_ranges(logs)[5].tolist() == [0, 3]
    assert arrays.row_counts(logs, 0, na_rm=True)[0] == 10**6 - 2
    assert arrays.row_quantiles(logs)[-1].tolist() == [0, 0, 0, 0, 4]
    assert not arrays.col_mads(logs).any()
    assert (logs.sum(), logs.max(), x[x > 2].tolist()) == (37, 9, [3, 7, 15])
    assert arrays.row_diffs(logs).is_sparse


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: arrays.row_sums(x[0]), "needs a matrix"),
        (lambda x: arrays.row_weighted_means(x, [1, 2]), "w needs 9 values"),
        (lambda x: arrays.row_weighted_means(x, -np.ones(9)), "not negative"),
        (lambda x: arrays.row_quantiles(x, 50), "from 0 to 1"),
        (lambda x: arrays.row_order_stats(x, 0), "rank from 1 to 9"),
        (lambda x: arrays.row_ranks(x, ties_method="mean"), "one of max, average"),
        (lambda x: arrays.row_var_diffs(x, trim=0.5), "trim"),
        (lambda x: arrays.rowsum(x, [1, 2]), "30 groups are needed"),
        (lambda x: arrays.row_means(x.astype(str)), "need real numbers"),
    ],
)
def test_bad_arguments_are_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(MATRICES["reals"])


@numba.njit
def longest_run(row, least):
    longest = run = 0
    for value in row:
        run = run + 1 if value >= least else 0
        longest = max(longest, run)
    return longest


@numba.njit
def last_and_sum(columns, values):
    return np.array([columns[-1] if len(columns) else -1, values.sum()])


@pytest.mark.parametrize("backend", ["gzip", "10x", "rle", "own"])
def test_a_users_function_sees_rows_and_columns(backend, tmp_path):
    values = MATRICES["ties"]
    x = backends.ALL[backend](values, tmp_path)
    with backends.small_blocks(60):
        assert arrays.map_rows(longest_run, x, 1).tolist() == [
            longest_run.py_func(row, 1) for row in values
        ]
        np.testing.assert_array_equal(arrays.map_cols(np.ptp, x), np.ptp(values, 0))
        expected = [[np.flatnonzero(own).max(initial=-1), own.sum()] for own in values.T]
        assert arrays.map_cols(last_and_sum, x, sparse=True).tolist() == expected


@pytest.mark.parametrize("backend", ["numpy", "gzip", "csr", "10x"])
def test_products_and_grouped_sums(backend, tmp_path):
    values, other = MATRICES["ties"], np.arange(80).reshape(40, 2)
    x = backends.ALL[backend](values, tmp_path)
    gaps, groups = backends.ALL[backend](MATRICES["gaps"], tmp_path), list("cabbacaabcaab")
    with backends.small_blocks(100):
        for product in (
            lambda x: x @ other,
            lambda x: other.T @ x.T,
            lambda x: x.T @ x,
            lambda x: x @ other[:, 0],
            lambda x: x[2] @ x[1],
            lambda x: (x > 0) @ (x < 0).T,
        ):
            np.testing.assert_array_equal(product(x), product(values.astype(np.int64)), strict=True)
        for na_rm in (True, False):
            expected = pd.DataFrame(MATRICES["gaps"]).groupby(groups).sum(skipna=na_rm)
            pd.testing.assert_frame_equal(arrays.rowsum(gaps, groups, na_rm=na_rm), expected)
            pd.testing.assert_frame_equal(arrays.colsum(gaps.T, groups, na_rm=na_rm), expected.T)
        assert arrays.rowsum(x > 0, [0] * 13).to_numpy().tolist() == [(values > 0).sum(0).tolist()]
