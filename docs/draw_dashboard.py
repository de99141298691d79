"""Makes dashboard.png anew, in JupyterLab: python -m docs.draw_dashboard"""

import tempfile
from pathlib import Path

import nbformat
from playwright.sync_api import expect

from tests.widgets.browser import jupyter_lab, open_notebook, run_cell, watched_page

CELL = """
import threading
import gpfdask as gpf
from gpfdask_widgets import Dashboard

gpf.HaplotypeCallerProcess.collect = lambda *_: threading.Event().wait()  # holds the run
demo = gpf.DemoSample.simulate("demo")
reads = demo.first, demo.second
pipeline = gpf.germline(demo.reference, *reads, known_sites=demo.known_sites)
Dashboard(pipeline.start())
"""

if __name__ == "__main__":
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel)
    with tempfile.TemporaryDirectory() as folder:
        nbformat.write(notebook, Path(folder, "a.ipynb"))
        with jupyter_lab(Path(folder)) as address, watched_page() as page:
            page.set_viewport_size({"width": 1450, "height": 2000})
            open_notebook(page, address("a.ipynb"))
            dashboard = run_cell(page, 0).locator(".jp-OutputArea-output:has(.status)")
            expect(dashboard.locator(".status").first).to_contain_text("recalibrate + ")
            expect(dashboard.locator(".process .running", has_text="realign")).to_have_count(2)
            dashboard.screenshot(path=Path(__file__).with_name("dashboard.png"))
