import re

from tests.support import ROOT


def test_the_examples_run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = (ROOT / f"docs/{name}.md" for name in ("regions", "regions-running"))
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    with client.as_current():
        exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names := {})
    assert names["matrix"].shape == (300, 6)
    assert len(names["nearest"]) >= len(names["peaks"].materialize().regs)
    assert names["near"].regs["EXP.gene_symbol"].tolist() == ["GENE0", "GENE22", "GENE44"]
    assert names["manager"].get_dataset_list().name.tolist() == ["counts", "PEAKS"]
    assert 0 < len(names["good"].output.value.regs) < len(names["pipeline"]["variants"].to_pandas())
