"""Thresholds, verdicts, and the text of the tables."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import gpfdask as gpf
from gpfdask.engine.plan import Plan
from gpfdask.formats.tsv import to_tsv
from gpfdask.qc.verdicts import Finding, Thresholds, hand_in, sentences


def test_the_checks_add_up_to_one_table_with_the_worst_verdict():
    record, names = gpf.RunRecord(Plan(())), ["z", "b", "a"]
    hand_in(record, pd.DataFrame({"sample": names, "depth": [3, 2, 1]}))
    assert record.tables["qc"].verdict.tolist() == ["pass"] * 3
    hand_in(record, pd.DataFrame({"sample": names}), [Finding("a", "warn", "Thin.")])
    found = [Finding("b", "warn", "Odd."), Finding("a", "fail", "Unclean.")]
    hand_in(record, pd.DataFrame({"sample": ["a", "b"], "dirt": [0.25, 0.0]}), found)
    assert to_tsv(record.tables["qc"]).splitlines() == [
        "sample\tverdict\treasons\tdepth\tdirt",
        "z\tpass\t\t3\t",
        "b\twarn\tOdd.\t2\t0.0",
        "a\tfail\tUnclean. Thin.\t1\t0.25",
    ]
    assert sentences(record.tables["qc"])[2] == "a fails. Unclean. Thin."


def test_a_pass_does_not_vouch_for_what_could_not_be_checked():
    rows = [("a", "pass", "", 0.05), ("b", "pass", "", 0.12), ("c", "warn", "Thin.", np.nan)]
    qc = pd.DataFrame(rows, columns=["sample", "verdict", "reasons", "contamination_high"])
    assert sentences(qc) == [
        "a passes.",
        "b passes. Contamination of up to 12% cannot be ruled out.",
        "c passes with a warning. Thin. Its contamination could not be checked.",
    ]


def test_a_threshold_may_come_from_a_table():
    limits = Thresholds.of({"gap_depth": np.int64(20), "warn_gaps_above": np.float32(0.5)})
    assert json.loads(json.dumps(vars(limits))) == vars(
        Thresholds(gap_depth=20, warn_gaps_above=0.5)
    )


@pytest.mark.parametrize("name", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", '"=1'])
def test_a_name_that_looks_like_a_formula_stays_text(name):
    table = pd.DataFrame({"name": [name, "a-b", None], "figure": [-1.5, 2, 3]})
    for given in table, table.astype({"name": "category"}):
        read = pd.read_table(io.StringIO(to_tsv(given)), keep_default_na=False)
        assert read.to_dict("list") == {"name": [f"'{name}", "a-b", ""], "figure": [-1.5, 2, 3]}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"warn_depth": 3}, "no threshold 'warn_depth'.*warn_depth_below"),
        ({"warn_mapped_below": 90}, "a share from 0 to 1"),
        ({"gap_depth": -1}, "0 or more"),
        ({"gap_depth": float("nan")}, "0 or more"),
        ({"gap_depth": "20"}, "0 or more"),
    ],
)
def test_a_wrong_threshold_is_refused(given, message):
    with pytest.raises(gpf.InputError, match=message):
        Thresholds.of(given)
