"""The notebooks of the last release run unchanged. `manual` does the same for its docs."""

import nbclient
import nbformat
import pytest

from tests.support import tool


@pytest.mark.full
@pytest.mark.parametrize("number", range(1, 12))
def test_it_runs(release, number, tmp_path):
    (path,) = release.glob(f"notebooks/{number}-*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    if "BLAST+" in notebook.cells[0].source:
        tool("blastn", "-version")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs and not [o.text for o in outputs if "Traceback" in o.get("text", "")]
