import numpy as np

from gpfdask import arrays
from tests.support import ROOT, examples

PAGE = (ROOT / "docs/arrays.md").read_text()


def test_its_examples_run(manual, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(manual, "docs/arrays.md"), names := {})
        counts, kinds = names["made"].compute(), names["cells"].kind
        of_b_cells = counts[10:20, (counts.sum(0) > 90) & (kinds == "B")]
        assert names["by_kind"]["B"].tolist() == of_b_cells.sum(1).tolist()
        assert names["logs"].is_sparse and names["scaled"].max() == 1
        assert 0 < names["deep"].shape[0] <= names["cohort"].shape[0]
        assert 25 < np.median(names["binned"].assays["depth"]) < 35


def test_it_lists_every_statistic():
    endings = {name[4:] for name in arrays.statistics.__all__}
    assert [ending for ending in endings if f"{ending}`" not in PAGE] == []
