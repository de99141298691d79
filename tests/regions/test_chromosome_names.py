"""Datasets that name their chromosomes differently give the results of those that do not."""

import numpy as np
import pandas as pd
import pytest

import gpfdask.regions as gl

UCSC = ["chr1", "chrX", "chrM", "chrUn_GL000195v1", "GL000194.1"]
OTHERS = {
    "Ensembl": ["1", "X", "MT", "GL000195.1", "GL000194.1"],
    "RefSeq": ["NC_000001.11", "NC_000023.11", "NC_012920.1", "GL000195.1", "GL000194.1"],
}
QUERIES = {
    "map": lambda a, b: a.map(b),
    "join": lambda a, b: a.join(b, [gl.MD(1)], "INT"),
    "difference": lambda a, b: a.difference(b),
    "cover": lambda a, b: a.union(b).cover(2, "ANY"),
    "==": lambda _, b: b.reg_select((b.chr == "chr1") & (b.left > 99)),
    "!=": lambda _, b: b.reg_select(b.chr != "chrM"),
    "isin": lambda _, b: b.reg_select(~b.chr.isin(["chrX", "X", "M"])),
}


def dataset(names, seed=0):
    random = np.random.default_rng(seed)
    start = random.integers(2000, size=100)
    frame = pd.DataFrame({"chr": random.choice(names, 100), "start": start, "stop": start + 50})
    return gl.from_pandas(frame).to_GMQLDataset()


def rows(query, names):
    regs = query.materialize().regs.replace({"chr": dict(zip(names, UCSC, strict=True))})
    return sorted(regs.to_numpy().tolist())


@pytest.mark.parametrize("query", QUERIES.values(), ids=QUERIES)
@pytest.mark.parametrize(("style", "size"), [("Ensembl", 30), ("RefSeq", None)])
def test_other_names_give_the_same_result(query, style, size, caplog):
    expected = rows(query(dataset(UCSC), dataset(UCSC, 1)), UCSC)
    caplog.set_level("WARNING")
    caplog.clear()
    gl.set_partition_size(size)
    assert rows(query(dataset(UCSC), dataset(OTHERS[style], 1)), OTHERS[style]) == expected
    assert len(expected) > 5 and caplog.text.count("names differ, and are matched") == 1


def test_a_spike_in_stays_apart(caplog):
    caplog.set_level("WARNING")
    both = dataset(["chr4", "4"])
    assert set(both.reg_select(both.chr == "4").materialize().regs.chr) == {"4"}
    assert set(both.cover(1, "ANY").materialize().regs.chr) == {"chr4", "4"}
    assert "one sample has both '4' and 'chr4'" in caplog.text


def test_a_shared_scaffold_hides_no_mismatch(caplog):
    caplog.set_level("WARNING")
    dataset(["chr1"] * 9 + ["s1"]).map(dataset(["LG1"] * 9 + ["s1"])).materialize()
    assert "one has 'chr1', the other 'LG1'" in caplog.text
