"""Conditions on metadata, mistakes in queries, and the frames of a result."""

import functools

import pandas as pd
import pytest

import gpfdask.regions as gl
from gpfdask.errors import InputError
from gpfdask.regions.data.numbers import java_text, short_text

REGS = pd.DataFrame(
    {"Chrom": "chr1", "left": [0, 10, 200_000], "end": [5, 20, 200_010], "who": [*"abc"]}
).assign(score=[1.5, 2, 3], name=[*"xyx"], order=[3, 2, 1])
META = pd.DataFrame(
    {"age": [["9", "70"], "old", 30], "REF.cell": ["K562", "HeLa", None], "id": [*"abc"]}, [*"abc"]
)
DS = gl.from_pandas(REGS, META, sample_name="who").to_GMQLDataset()


def ids(dataset):
    return "".join(own for (own,) in dataset.materialize().meta.get("id", []))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (DS["age"] > 50, "a"),
        (DS["age"] == "30.0", "c"),
        (DS["age"] != 30, "ab"),
        (DS["cell"] == "k562", "a"),
        (DS["cell"] != "K562", "b"),
        (~(DS["cell"] == "K562"), "bc"),
        (DS["cell"] == "*", "ab"),
        (DS["Cell"] == "*", ""),
        (DS["age"].isin([9, "OLD"]) & (DS["id"] != "a") | (DS["id"] == "c"), "bc"),
    ],
)
def test_conditions_on_metadata(condition, expected):
    assert ids(DS[condition]) == expected


def test_order_of_samples():
    assert ids(DS.order(["age"])) == "bca"  # text, 30, and "70" before "9"
    assert ids(DS.order(["age"], [False], "topp", 67)) == "ca"
    assert ids(DS.order(["REF.cell"])) == "ba"
    ranked = DS.union(DS).order(["_provenance", "id"], [True, False], "topg", 2).materialize().meta
    assert ranked.map("".join)[["_order_groupId", "_order", "id"]].sum(axis=1).tolist() == [
        "11c", "12b", "21c", "22b"
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("atoms", "found"),
    [
        ([gl.MD(1)], 0),
        ([gl.MD(1), gl.DLE(200_000)], 1),
        ([gl.DLE(10**20), gl.MD(1)], 1),
        ([gl.DGE(100_000)], 1),
        ([gl.DLE(5), gl.DLE(200_000)], 1),
        ([], 1),
    ],
    ids=str,
)
def test_a_join_looks_100_kb_far_unless_told_otherwise(atoms, found):
    first, last = DS[DS["id"] == "a"], DS[DS["id"] == "c"]
    assert len(first.join(last, atoms).materialize().regs) == found


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: DS.scor, "no field 'scor'; there are score, name, order, chr"),
        (lambda: DS.reg_project(["nme"]), "no field 'nme'"),
        (lambda: DS.project().reg_select(DS.score > 1), "no field 'score'"),
        (lambda: DS.map(DS, {"x": gl.AVG("name")}), "takes numbers.* score, order"),
        (lambda: DS.map(DS, {"score": gl.COUNT()}), "two fields named 'score'"),
        (lambda: DS.map(DS, {"x": gl.AVG}), "aggregates, such as"),
        (lambda: DS.map(DS.head()), "to_GMQLDataset"),
        (lambda: DS.extend({"x": gl.MAX("height")}), "no field 'height'"),
        (lambda: DS.name > "a", "compares numbers"),
        (lambda: DS["age"] > "old", "compares numbers"),
        (lambda: DS.chr == 1, "cannot be compared"),
        (lambda: DS.name + 1, "takes numbers"),
        (lambda: 1 < DS.score < 2, "combine conditions with &"),
        (lambda: DS.score > 1 & DS.score < 2, "parentheses"),
        (lambda: (DS.score > 1) & (DS["age"] > 1), "cannot be combined"),
        (lambda: DS[DS.score > 1], "use reg_select"),
        (lambda: DS.reg_select(DS["age"] > 1), "use meta_select"),
        (lambda: DS.reg_project(new_field_dict={"left": DS.name}), "left is a number"),
        (lambda: DS.reg_project(["name"], ["score"]), "not both"),
        (lambda: DS.join(DS, gl.MD(1)), "is a list"),
        (lambda: DS.join(DS, [], "outer"), "one of LEFT, RIGHT"),
        (lambda: DS.join(DS, [], left_on=["name"], right_on=["score"]), "cannot be equal"),
        (lambda: DS.cover(3, 2), "above maxAcc"),
        (lambda: DS.cover("most", 2), '"ANY" or "ALL"'),
        (lambda: DS.order(["age"], [True, False]), "for each of"),
        (lambda: gl.DLE(0.5), "whole number"),
        (lambda: gl.from_pandas(REGS.drop(columns="end")), "give stop_name, one of Chrom"),
        (lambda: gl.from_pandas(REGS, META[:2], sample_name="who"), "no row for sample 'c'"),
    ],
)
def test_a_mistake_fails_as_it_is_written(write, message):
    with pytest.raises(InputError, match=message):
        write()


def test_the_shape_of_a_result():
    result = DS.map(
        DS[DS["id"] == "a"], {"top": gl.MAX("score")}, refName="", expName="x"
    ).materialize()
    assert DS.schema == ["score", "name", "order", "chr", "start", "stop", "strand"]
    assert DS.ORDER.name == "order" and not hasattr(DS, "other")
    assert result.regs.index.name == result.meta.index.name == "id_sample"
    assert list(result.regs) == [*DS.schema[3:], *DS.schema[:3], "count_left_x", "top"]
    assert "".join(kind.kind for kind in result.regs.dtypes) == "OiiOfOiff"
    assert result.meta["left.REF.cell"].tolist() == [["K562"], ["HeLa"], []]
    result.regs.iloc[0, 1:3] = 7  # it can be written to


def test_to_matrix():
    frames = DS.materialize()
    matrix = frames.to_matrix(["name"], None, None, ["age"], ["score"], fill_value=0)
    assert matrix.to_dict() == {
        ("score", "30"): {"x": 3, "y": 0},
        ("score", "9, 70"): {"x": 1.5, "y": 0},
        ("score", "old"): {"x": 0, "y": 2},
    }


def test_head_and_empty_results():
    gl.set_partition_size(1)
    assert [len(DS.head(n).regs) for n in (0, 2, 9)] == [0, 2, 3]
    nothing = DS[DS["id"] == "z"]
    for query in nothing.cover(1, 2), nothing.map(DS), DS.join(nothing, []), nothing.group():
        result = query.extend({"n": gl.MAX("left")}).materialize()
        assert result.meta.empty and result.regs.empty and set(result.regs) == set(query.schema)
    assert len(DS.difference(nothing).materialize().regs) == 3


def test_moving_to_another_chromosome_and_strand():
    moved = DS.reg_project([], None, {"chr": DS.name, "strand": "-", "right": DS.right * 1.25})
    assert moved.materialize().regs.to_numpy().tolist()[:2] == [
        ["x", 0, 6, "-"],
        ["y", 10, 25, "-"],
    ]


def test_chromosomes_that_are_named_differently_draw_a_warning(caplog):
    caplog.set_level("WARNING")
    DS.map(DS).materialize()
    assert not caplog.text
    DS.map(DS.reg_project(new_field_dict={"chr": "LG1"})).materialize()
    assert "one has 'chr1', the other 'LG1'" in caplog.text


def test_a_long_chain_of_unions():
    meta = functools.reduce(gl.GMQLDataset.union, [DS] * 400).head(1).meta
    assert meta["_provenance"].tolist() == [["LEFT"]]


def test_many_pairs_of_samples_share_few_tasks(client):
    regs = pd.DataFrame({"chr": "c", "start": range(100), "stop": 100, "sample": range(100)})
    many = gl.from_pandas(regs, sample_name="sample").to_GMQLDataset()
    before = client.cluster.scheduler.n_tasks
    assert len(many.map(many).materialize().regs) == 100 * 100
    assert client.cluster.scheduler.n_tasks - before < 20


@pytest.mark.parametrize(
    ("number", "java", "short"),
    [
        (4.0, "4.0", "4"),
        (-2 / 3, "-0.6666666666666666", "-0.66666667"),
        (1.5e7, "1.5E7", "15000000"),
        (1e-12, "1.0E-12", "0.000000000001"),
    ],
)
def test_numbers_as_text(number, java, short):
    assert (java_text(number), short_text(number)) == (java, short)
