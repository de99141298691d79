"""The dashboard in JupyterLab, and the report, as a user sees them."""

import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import cli
from tests.widgets.browser import (
    chart,
    column,
    eventually,
    jupyter_lab,
    open_notebook,
    run_cell,
    watched_page,
)

NAME = "<script>alert(1)</script>"

# The run stops twice, until the test makes a file, so that nothing depends on timing.
CELLS = [
    """
import time
from pathlib import Path

import gpfdask as gpf
from gpfdask.engine.tasks import tasks
from gpfdask_widgets import Dashboard

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.05)

class FirstStop(gpf.PartitionCollector):
    def collect(self, partition):
        wait_for("first")

class LastStop(gpf.Process):
    def run(self, run):
        run.compute(self.name, tasks("wait", wait_for, ["last"]))

client = gpf.local_client(cores=2)
pipeline = gpf.germline(*{files!r}, known_sites={known!r}, sample={name!r}, output="out",
                        keep="bam", partition_length=20_000)
pipeline.add_process(FirstStop("first stop", pipeline["deduplicated"], pipeline["partitions"]))
pipeline.add_process(LastStop("last stop", [], []))
Dashboard(pipeline.start())
""",
    'pipeline.run(); Dashboard("out")',
    'pipeline["variants"]',
]


@pytest.fixture
def lab(sample, tmp_path):
    files = [str(path) for path in (sample.reference, sample.first, sample.second)]
    values = {"files": files, "known": str(sample.known_sites), "name": NAME}
    cells = [nbformat.v4.new_code_cell(cell.format(**values).strip()) for cell in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "a.ipynb")
    with jupyter_lab(tmp_path) as address, watched_page() as page:
        open_notebook(page, address("a.ipynb"))
        yield page


def tab(dashboard, title):
    dashboard.locator(".lm-TabBar-tab", has_text=title).click()
    return dashboard


def expect_state(dashboard, process, state):
    expect(dashboard.locator(f".process .state.{state}", has_text=process)).to_have_count(2)


def expect_status(dashboard, state):
    expect(dashboard.locator(".status .state").first).to_have_text(state)


def test_the_dashboard(lab, tmp_path):
    live = run_cell(lab, 0)
    timeline = see_the_first_stop(live)
    (tmp_path / "first").touch()
    see_the_last_stop(live, timeline)
    use_the_slider(live)

    expect_status(live, "running")
    live.get_by_role("button", name="Cancel").click()
    expect_status(live, "cancelled")
    assert not list(tmp_path.glob("out/[!.]*"))

    (tmp_path / "last").touch()
    saved = run_cell(lab, 1)
    expect_status(saved, "finished")
    chart(tab(saved, "Blocked time"), "The most that could be saved")
    click_a_partition(saved)
    find_a_variant(saved)
    expect(run_cell(lab, 2)).to_contain_text(NAME)

    lab.evaluate("jupyterapp.commands.execute('docmanager:save')")
    lab.reload()
    chart(saved, "Insert size")


def see_the_first_stop(live):
    expect_state(live, "first stop", "running")
    expect_state(live, "last stop", "ready")
    expect(live.locator("progress")).to_be_visible()
    assert sum(column(chart(tab(live, "Partition skew"), "Before splitting"), "top")) == 12_600
    expect(live.get_by_text("After splitting")).to_have_count(0)
    expect(tab(live, "Results").get_by_text("The results appear once")).to_be_visible()
    return column(chart(tab(live, "Blocked time"), "Timeline"), "tip")


def see_the_last_stop(live, timeline):
    """The view in front changes by itself, and the others when they come to the front."""
    expect(live.get_by_text("last stop: 0 of 1")).to_be_visible()
    eventually(lambda: len(column(chart(live, "Timeline"), "tip")) > len(timeline))
    expect_state(tab(live, "Plan"), "first stop", "finished")
    expect_state(live, "last stop", "running")
    assert max(column(chart(tab(live, "Results"), "Depth along"), "y")) > 25
    expect(live.get_by_role("cell", name=NAME)).to_have_count(2)
    assert len(column(chart(tab(live, "Partition skew"), "After splitting"), "top")) == 4


def use_the_slider(live):
    live.locator(".noUi-handle").press("ArrowRight")
    reads = column(chart(live, "Preview at 1,000 bases"), "top")
    assert (len(reads), sum(reads)) == (60, 12_600)


def click_a_partition(saved):
    box = chart(tab(saved, "Partition skew"), "After splitting")
    box.click(position={"x": 200, "y": 90})
    assert len(column(chart(saved, "Partition chr1:1-20,000"), "y")) == 2 * 20
    expect(saved.get_by_text("Its calls")).to_be_visible()


def find_a_variant(saved):
    tab(saved, "Results").get_by_label("Region").fill("chr2")
    saved.get_by_label("Region").press("Enter")
    first = saved.locator("tr[data-pick]:visible").first
    expect(first).to_contain_text("chr2")
    first.click()
    assert len(column(chart(saved, ".*[.]bam at chr2:"), "tip")) > 3


def test_the_report(sample, tmp_path):
    reads = "-1", sample.first, "-2", sample.second
    cli("run", "-r", sample.reference, *reads, "--sample", NAME, "-o", tmp_path)
    with watched_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        for title in ["Depth along", "Insert size", "Base qualities", "Duplicates", "Timeline"]:
            chart(page, title)
        assert sum(column(chart(page, "After splitting"), "top")) == 12_600
        expect(page.locator(".process .state.finished", has_text="align").first).to_be_visible()
        expect(page.get_by_role("cell", name=NAME)).to_have_count(2)
        expect(page.locator("script")).to_have_count(1)
