import re

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_examples_of_pipelines_run(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/pipelines.md").read_text(), re.DOTALL)
    with client.as_current():
        exec("\n".join(blocks), names := {"__name__": "__main__"})
        assert names["again"].to_pandas().mapq.min() >= 30
    assert names["record"].plan.shuffles == 1
    assert names["coverage"].value.depth.median() == pytest.approx(31.5, rel=0.1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
