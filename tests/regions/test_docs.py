from tests.support import ROOT, examples


def test_the_examples_run(manual, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with client.as_current():
        exec(examples(manual, "docs/regions.md", "docs/regions-running.md"), names := {})
    assert names["matrix"].shape == (300, 6)
    if manual == ROOT:
        assert len(names["nearest"]) >= len(names["peaks"].materialize().regs)
        assert names["near"].regs["EXP.gene_symbol"].tolist() == ["GENE0", "GENE22", "GENE44"]
    else:
        assert names["nearest"].regs["EXP.gene_symbol"].tolist() == ["GENE0"]
    assert names["manager"].get_dataset_list().name.tolist() == ["counts", "PEAKS"]
    assert 0 < len(names["good"].output.value.regs) < len(names["pipeline"]["variants"].to_pandas())
