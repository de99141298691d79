"""The dashboard in JupyterLab, in a saved notebook and in its export, and the report."""

import nbconvert
import nbformat
import pytest
from playwright.sync_api import expect

from tests.support import cli
from tests.widgets.browser import (
    chart,
    column,
    command,
    eventually,
    jupyter_lab,
    open_notebook,
    output_of,
    run_cell,
    save,
    select_cell,
    watched_page,
)

NAME = "<script>alert('1')</script>"

# The run stops twice, until the test makes a file, so that nothing depends on timing.
START = """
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
"""
PLOT = """
from bokeh.embed import file_html
from bokeh.plotting import figure
from IPython.display import HTML

plot = figure(height=150)
plot.line([1, 2], [3, 4])
HTML(file_html(plot, "inline"))
"""
OPEN_PANELS = """
from gpfdask_widgets import kernel

f"{{sum(len(cell.answers) for cell in kernel._cells.values())}} panels"
"""
CELLS = [START, "run = pipeline.start()\nDashboard(run)", "run.wait();", PLOT, OPEN_PANELS]
DASHBOARD, WAIT, FIGURE, PANELS = 1, 2, 3, 4


@pytest.fixture
def lab(sample, tmp_path):
    """A page on which Run All has been pressed."""
    files = [str(path) for path in (sample.reference, sample.first, sample.second)]
    values = {"files": files, "known": str(sample.known_sites), "name": NAME}
    cells = [nbformat.v4.new_code_cell(cell.format(**values).strip()) for cell in CELLS]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "a.ipynb")
    with jupyter_lab(tmp_path) as address, watched_page() as page:
        open_notebook(page, address("a.ipynb"))
        command(page, "notebook:run-all-cells")
        yield page


def tab(dashboard, title):
    dashboard.get_by_role("tab", name=title).click()
    return dashboard


def expect_state(dashboard, process, state):
    expect(dashboard.locator(f".process .state.{state}", has_text=process)).to_have_count(2)


def expect_status(dashboard, state):
    expect(dashboard.locator(".status .state").first).to_have_text(state)


def test_run_all_cancel_run_again_and_reopen_without_a_kernel(lab, tmp_path):
    live = output_of(lab, DASHBOARD)
    timeline = see_the_first_stop(live)
    (tmp_path / "first").touch()
    see_the_last_stop(live, timeline)
    use_the_slider(live)

    expect(lab.locator(".jp-InputPrompt").nth(WAIT)).to_have_text("[*]:")
    live.get_by_role("button", name="Cancel").click()
    expect_status(live, "cancelled")
    expect(output_of(lab, WAIT)).to_contain_text("cancelled")
    expect(lab.locator(".jp-InputPrompt").nth(WAIT)).to_have_text("[3]:")
    expect_state(tab(live, "Plan"), "last stop", "cancelled")
    assert not list(tmp_path.glob("out/[!.]*"))

    (tmp_path / "last").touch()
    run_cell(lab, DASHBOARD)
    expect_status(live, "finished")
    expect(run_cell(lab, PANELS)).to_contain_text("'6 panels'")
    click_a_partition(live)
    find_a_variant(live)
    expect(run_cell(lab, FIGURE).locator("canvas").first).to_be_visible()

    save(lab)
    token = lab.evaluate("jupyterapp.serviceManager.serverSettings.token")
    assert token not in (tmp_path / "a.ipynb").read_text()
    lab.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    expect(live.get_by_label("Region")).to_be_hidden()
    lab.reload()
    see_what_has_lasted(live, output_of(lab, FIGURE))

    page, _ = nbconvert.HTMLExporter(mathjax_url="", require_js_url="").from_filename(
        tmp_path / "a.ipynb"
    )
    (tmp_path / "a.html").write_text(page)
    lab.goto((tmp_path / "a.html").as_uri())
    see_what_has_lasted(live, output_of(lab, FIGURE))


@pytest.mark.full
def test_a_restart_beside_an_old_view_and_cells_that_lose_theirs(lab, tmp_path):
    live, other = output_of(lab, DASHBOARD), output_of(lab, FIGURE)
    (tmp_path / "first").touch()
    expect(live.get_by_role("button", name="Cancel")).to_be_visible()
    lab.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(live.get_by_text("Not connected to the kernel")).to_be_visible()

    run_cell(lab, 0)
    run_cell(lab, FIGURE, CELLS[DASHBOARD]).get_by_role("button", name="Cancel").click()
    (tmp_path / "last").touch()
    expect_status(other, "cancelled")
    expect(run_cell(lab, WAIT, "Dashboard(run)").get_by_role("tab")).to_have_count(5)
    expect(run_cell(lab, PANELS)).to_contain_text("'12 panels'")
    run_cell(lab, FIGURE, "pass")
    expect(run_cell(lab, PANELS)).to_contain_text("'6 panels'")
    select_cell(lab, WAIT)
    command(lab, "notebook:delete-cell")
    expect(lab.locator(".jp-CodeCell")).to_have_count(len(CELLS) - 1)
    expect(run_cell(lab, PANELS - 1)).to_contain_text("'0 panels'")


@pytest.mark.full
def test_ten_reloads_while_a_cell_waits(lab, tmp_path):
    live = output_of(lab, DASHBOARD)
    expect_state(live, "first stop", "running")
    save(lab)
    (tmp_path / "first").touch()
    for notch in range(1, 11):  # the saved notebook knows neither the last stop nor the slider
        lab.reload()
        expect(live.get_by_text("last stop: 0 of 1")).to_be_visible()
        seconds = live.locator(".status > span").nth(1)
        expect(seconds).not_to_have_text(seconds.inner_text())
        expect_state(tab(live, "Plan"), "last stop", "running")
        chart(tab(live, "Blocked time"), "Timeline")
        chart(tab(live, "Results"), "Depth along")
        tab(live, "Partition skew").get_by_role("slider").fill(str(notch % 2))
        chart(live, "Preview at 1,000 bases" if notch % 2 else "Before splitting")
    live.get_by_role("button", name="Cancel").click()
    expect_status(live, "cancelled")
    (tmp_path / "last").touch()


def see_the_first_stop(live):
    expect_state(live, "first stop", "running")
    expect_state(live, "last stop", "ready")
    expect(live.locator("progress")).to_be_visible()
    assert len(column(chart(tab(live, "Partition skew"), "Before splitting"), "top")) == 4
    expect(live.get_by_text("After splitting")).to_have_count(0)
    expect(tab(live, "Results").get_by_text("The results appear once")).to_be_visible()
    return column(chart(tab(live, "Blocked time"), "Timeline"), "tip")


def see_the_last_stop(live, timeline):
    expect(live.get_by_text("last stop: 0 of 1")).to_be_visible()
    eventually(lambda: len(column(chart(live, "Timeline"), "tip")) > len(timeline))
    expect_state(tab(live, "Plan"), "first stop", "finished")
    expect_state(live, "last stop", "running")
    assert max(column(chart(tab(live, "Results"), "Depth along"), "y")) > 25
    expect(live.get_by_role("cell", name=NAME)).to_have_count(2)
    assert len(column(chart(tab(live, "Partition skew"), "After splitting"), "top")) == 4


def use_the_slider(live):
    live.get_by_role("slider").press("ArrowRight")
    reads = column(chart(live, "Preview at 1,000 bases"), "top")
    assert (len(reads), sum(reads)) == (60, 12_600)


def click_a_partition(finished):
    box = chart(tab(finished, "Partition skew"), "After splitting")
    box.click(position={"x": 200, "y": 110})
    assert len(column(chart(finished, "Partition chr1:1-20,000"), "y")) == 2 * 20
    expect(finished.get_by_text("Its calls")).to_be_visible()


def find_a_variant(finished):
    region = tab(finished, "Results").get_by_label("Region")
    region.click()
    region.press_sequentially("chr2\n")  # c and 2 are also shortcuts of JupyterLab
    first = finished.locator("tr[data-pick]:visible").first
    expect(first).to_contain_text("chr2")
    first.click()
    expect(first).to_have_class("picked")
    expect(finished.locator(".pile .read").nth(5)).to_be_visible()


def see_what_has_lasted(saved, figure):
    expect_status(saved, "finished")
    expect_state(saved, "last stop", "finished")
    chart(tab(saved, "Partition skew"), "After splitting")
    chart(tab(saved, "Blocked time"), "The most that could be saved")
    assert max(column(chart(tab(saved, "Results"), "Depth along"), "y")) > 25
    expect(saved.locator(".pile .read").nth(5)).to_be_visible()
    expect(saved.get_by_label("Region")).to_be_hidden()
    expect(figure.locator("canvas").first).to_be_visible()


def test_the_report(sample, tmp_path):
    reads = "-1", sample.first, "-2", sample.second
    cli("run", "-r", sample.reference, *reads, "--sample", NAME, "-o", tmp_path)
    with watched_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        for title in ["Depth along", "Insert size", "Base qualities", "Duplicates", "Timeline"]:
            chart(page, title)
        assert sum(column(chart(page, "After splitting"), "top")) > 10_000
        expect(page.locator(".process .state.finished", has_text="align").first).to_be_visible()
        expect(page.locator("section").first).to_contain_text(f"{NAME} passes.")
        assert max(column(chart(page, "Mean quality"), "y")) > 25
        for title in ["Checks", "Reads", "Calls"]:
            own = page.locator(".gpf-wide", has=page.locator(f'h4:text-is("{title}")'))
            expect(own.get_by_role("cell", name=NAME)).to_have_count(1)
        expect(page.locator("script")).to_have_count(1)
