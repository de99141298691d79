"""All 74 statistics against R's matrixStats, and the others against NumPy and pandas."""

import inspect
import re

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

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
OPTIONS = {
    **dict.fromkeys("Sums2 Means2 Mins Maxs Ranges Prods LogSumExps Medians IQRs".split(), NA_RM),
    **dict.fromkeys("AnyNAs AnyMissings Cumsums Cumprods Cummins Cummaxs".split(), ({},)),
    **dict.fromkeys("VarDiffs SdDiffs MadDiffs IQRDiffs".split(), SCALES),
    **dict.fromkeys("WeightedMeans WeightedVars WeightedSds WeightedMedians".split(), WEIGHTED),
    **dict.fromkeys("Counts Alls Anys".split(), VALUES),
    **dict.fromkeys("Vars Sds".split(), (*NA_RM, {"center": "centers", "na_rm": True})),
    "WeightedMads": [*WEIGHTED, {"w": "weights", "center": "centers", "na_rm": True}],
    "Mads": [*NA_RM, {"center": "centers", "constant": 1, "na_rm": True}],
    "Quantiles": [*NA_RM, *({"probs": PROBS, "type": n, "na_rm": True} for n in range(1, 10))],
    "Ranks": [{}, *({"ties_method": own} for own in "average first last min dense".split())],
    "Diffs": [{}, {"lag": 2, "differences": 2}],
    "Tabulates": [{}, {"values": [1, 0, 7]}],
    "OrderStats": [{"which": 1}, {"which": 3}],
    "Collapse": [{"idxs": "places"}],
    "AvgsPerColSet": [{"sets": [[0, 2], [1, 2]]}],
}


def in_r(prefix, name):
    return "colAvgsPerRowSet" if (prefix, name) == ("col", "AvgsPerColSet") else prefix + name


def in_python(name):
    words = re.findall(r"IQRs?|NAs|[A-Z]?[a-z0-9]+", name)
    return getattr(arrays, "_".join(words).lower())


def r_takes_it(name, options, kind, length):
    """What is left out is what R refuses."""
    if name == "Tabulates":
        return kind in ("ties", "gaps", "logical")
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
    words = []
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
