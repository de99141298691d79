"""The results that the real GMQL engine gave, for each of its example queries."""

import re
from types import SimpleNamespace

import pytest

import gpfdask.regions as gl
from gpfdask.regions import AVG, BAG, COUNT, DGE, DL, DLE, MAX, MD, MIN
from tests.support import shared

K, NAMES = ["cell_karyotype"], {"refName": "D1", "expName": "D2"}
COUNTED = {"Region_count": COUNT()}
QUERIES = {
    "select_1": lambda d: d.B.reg_select(
        d.B.chr.isin(["chr2", "chr3"])
        & ~d.B.strand.isin(["+", "-"])
        & (d.B.start >= 130)
        & (d.B.stop <= 250)
    ),
    "select_2": lambda d: d.A1[d.A["patient_age"] < 70],
    "select_3": lambda d: d.A1.reg_select(d.A.score > 5),
    "select_4": lambda d: d.A1.reg_select(d.A.score > 7),
    "select_5": lambda d: d.A1.reg_select(d.A.left > 100),
    "select_6": lambda d: d.A1[d.A["cell"] == "AG04450"],
    "select_7": lambda d: d.A1.select(d.A["cell_tier"] == 3, d.A.left < 100),
    "select_8": lambda d: d.A1.reg_select(d.A.score > d.A["avg_score"]),
    "project_1": lambda d: d.A.reg_project(new_field_dict={"length": d.A.right - d.A.left}),
    "project_2": lambda d: d.A.reg_project(new_field_dict={"new_right": d.A.right}),
    "project_3": lambda d: d.A1.reg_project(
        new_field_dict={"start": d.A.start - 40, "stop": d.A.start + 30}
    ),
    "project_4": lambda d: d.A.meta_project(all_but=["cell", "cell_sex"]),
    "project_5": lambda d: d.A1.project(
        all_but_regs=["score", "pvalue"],
        new_field_dict={"new_score": d.A.score / 1000 + 100},
        new_attr_dict={"normalized": 1},
    ),
    "project_6": lambda d: d.A.project(["cell", "antibody_tag"], None, None, ["score", "pvalue"]),
    "project_7a": lambda d: d.A.meta_project(None, None, {"patient_age": d.A["patient_age"] + 10}),
    "project_7b": lambda d: d.A.meta_project(
        new_attr_dict={"patient_age_plus": d.A["patient_age"] + 100}
    ),
    "project_8": lambda d: d.A.reg_project(
        new_field_dict=dict.fromkeys(["qvalue", "peak", "other"], float("nan"))
    ),
    "project_9": lambda d: d.A.project(
        new_field_dict={"signalsq": gl.SQRT(d.A.signal)},
        new_attr_dict={"new_score": gl.SQRT(d.A["avg_score"])},
    ),
    "project_10": lambda d: d.A.reg_project(
        new_field_dict={
            "score": d.A["avg_score", "double"],
            "sampleid": d.A["ID", "int"],
            "cell": d.A["cell", "string"],
        }
    ),
    "project_11": lambda d: d.A.reg_project(
        new_field_dict={f"{name}1": d.A.RegField(name) for name in d.A.schema[-4:]}
    ),
    "project_12": lambda d: d.A.project(),
    "project_13": lambda d: d.A.meta_project(
        new_attr_dict={"newID": d.A["ID"] * 100, "newInfo": gl.SQRT(d.A["Info"])}
    ),
    "extend_2": lambda d: d.A.extend({"region_count": COUNT(), "min_pvalue": MIN("pvalue")}),
    "extend_3": lambda d: d.A.extend({"all_scores": BAG("score")}),
    "extend_4": lambda d: d.A.extend({"quart1": gl.Q1("score")}),
    "order_1": lambda d: d.A1.extend(COUNTED).order(["Region_count"], [False], "top", 2),
    "order_2": lambda d: d.A1.extend(COUNTED).order(
        ["Region_count"], [True], "top", 2, ["pvalue"], [False], "top", 2
    ),
    "order_3": lambda d: d.A1.order(["ID"], None, "top", 2),
    "order_4": lambda d: d.A1.order(["avg_score"], [False], "top", 2),
    "order_5": lambda d: d.A1.order(regs=["score"], region_top="topp", region_k=50),
    "group_1": lambda d: d.B2.meta_group(["controlId"], {"max_cell_tier": MAX("cell_tier")}),
    "group_2": lambda d: d.A1.meta_group(["cell"], {"n_samp": gl.COUNTSAMP()}),
    "group_3": lambda d: d.A6.regs_group([], {"reg_num": COUNT()}),
    "group_4": lambda d: d.A6.regs_group(
        ["score"], {"avg_pvalue": AVG("pvalue"), "max_qvalue": MAX("qvalue")}
    ),
    "group_5": lambda d: d.A6.group(
        ["cell_tier"], {"min_tier": MIN("cell_tier")}, None, {"min_pvalue": MIN("pvalue")}
    ),
    "merge_1": lambda d: d.A1.merge(),
    "merge_2": lambda d: d.A1.merge(["sex"]),
    "union": lambda d: d.A2.union(d.B2, "D1", "D2"),
    "difference_1": lambda d: d.A2.difference(d.B2[d.B["cell_karyotype"] == "cancer"]),
    "difference_2": lambda d: d.A5.difference(d.B5, exact=True),
    "difference_3": lambda d: d.A4.difference(d.B4, K),
    "map_1": lambda d: d.A2.map(d.B2, {"avg_score": AVG("score")}, **NAMES),
    "map_2": lambda d: (
        (mapped := d.A2.map(d.B2, {"minscore": MIN("score")}, K, **NAMES))
        .reg_project(new_field_dict={"reg_num": mapped.count_D1_D2})
        .reg_project([*d.A.schema, "reg_num", "minscore"])
    ),
    "join_1": lambda d: d.A2.join(d.B2, [MD(1), DGE(20)], "RIGHT", K, **NAMES),
    "join_2": lambda d: d.A2.join(d.B2, [MD(1), DGE(20)], "RIGHT_DISTINCT", K, **NAMES),
    "join_3": lambda d: d.A2.join(d.B2, [MD(1), DGE(20)], "CONTIG", K, **NAMES),
    "join_4": lambda d: d.A2.join(d.B2, [DGE(50), DLE(100)], "LEFT", **NAMES),
    "join_5": lambda d: d.A2.join(d.B2, [DGE(50), DLE(100)], "LEFT_DISTINCT", **NAMES),
    "join_6": lambda d: d.A2.join(d.B2, [DLE(100)], "BOTH", **NAMES),
    "join_7": lambda d: d.A2.join(d.B2, [DLE(0)], "INTERSECTION", K, **NAMES),
    "join_8": lambda d: d.A2.join(d.B2, [DL(0)], "INT", K, **NAMES),
    "join_9a": lambda d: d.A2.join(d.B2, [DLE(-30)], "INT", K, **NAMES),
    "join_9b": lambda d: d.A2.join(d.B2, [DGE(-30), DLE(-20)], "INT", **NAMES),
    "join_10": lambda d: d.A4.join(d.B4, [DGE(0), DLE(0)], **NAMES),
    "join_11": lambda d: d.A5.join(d.B5, [DL(0)], "INT", None, "D1", "D2", ["score"], ["score"]),
    "join_12": lambda d: d.A4.join(d.B4, [gl.UP()], "RIGHT", **NAMES),
    "join_13": lambda d: d.A4.join(d.B4, [gl.DOWN()], "RIGHT", **NAMES),
    "cover_2": lambda d: d.B2.cover(2, 3, ["cell"], {"min_pvalue": MIN("pvalue")}),
    "cover_3": lambda d: d.B2.cover(1, "ANY", ["cell"]),
    "flat_1": lambda d: d.B3.flat_cover(2, 4),
    "summit_1": lambda d: d.B3.summit_cover(2, 4),
    "histogram_1": lambda d: d.B3.histogram_cover(2, 4),
    "histogram_2": lambda d: d.B3.histogram_cover(1, 2),
}


@pytest.fixture(scope="module")
def datasets():
    """A and B, and A1 and so on for their regions on one chromosome."""
    whole = {
        name: gl.load_from_path(shared(f"data/gmql/Example_Dataset_{number}"))
        for number, name in enumerate("AB", 1)
    }
    parts = {
        f"{name}{number}": dataset.reg_select(dataset.chr == f"chr{number}")
        for name, dataset in whole.items()
        for number in range(1, 7)
    }
    return SimpleNamespace(**whole, **parts)


def cell(text):
    try:
        return float(text)
    except ValueError:
        return text


def contents(folder):
    """Read without the product. The engine stored no sample without regions."""
    samples, groups = [], {}
    for path in (folder / "files").glob("*.gdm"):
        lines = path.with_suffix(".gdm.meta").read_text(encoding="utf-8").splitlines()
        metadata = sorted({line for line in lines if not re.match("_group\t[1-9]", line)})
        rows = sorted(line.split("\t") for line in path.read_text().splitlines())
        samples.append(
            (metadata, [row[:4] for row in rows], [cell(c) for row in rows for c in row])
        )
        groups.setdefault(tuple(set(lines) - set(metadata)), []).append(metadata)
    schema = (folder / "files/schema.xml").read_text().lower()
    samples.sort(key=lambda sample: sample[:2])
    return re.findall(">(.+)</field>", schema)[4:], sorted(map(sorted, groups.values())), samples


def test_no_stored_result_is_left_out():
    stored = {path.name for path in shared("data/gmql/expected").iterdir()}
    assert stored - set(QUERIES) == {"order_6"}  # whose query is not known


@pytest.mark.parametrize("name", QUERIES)
def test_the_result_is_the_engines(name, datasets, tmp_path):
    QUERIES[name](datasets).materialize(tmp_path / name, all_load=False)
    fields, groups, samples = contents(tmp_path / name)
    their_fields, their_groups, theirs = contents(shared(f"data/gmql/expected/{name}"))
    assert fields == their_fields
    assert [sample[0] for sample in samples] == [sample[0] for sample in theirs]
    assert groups == their_groups
    for ours, expected in zip(samples, theirs, strict=True):
        assert ours[2] == pytest.approx(expected[2], abs=2e-8)
