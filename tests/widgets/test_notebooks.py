"""Every notebook runs: here, and within 2 GB in the environment that binder/ describes."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import time

import nbclient
import nbformat
import psutil
import pytest

from tests.support import ROOT, tool

NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
BINDER_MEMORY = 2_000_000_000
JUPYTER_SERVER = 200_000_000  # which shares that memory


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_runs_and_keeps_its_figures(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    if "BLAST+" in notebook.cells[0].source:
        tool("blastn", "-version")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=600)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    panels = [page for page in pages if re.match(r"<gpf-\w+-panel ", page)]
    assert panels or any("Bokeh.embed.embed_items" in page for page in pages)
    assert not [panel for panel in panels if 'span class=\\"state running' in panel]
    assert not [o.text for o in outputs if "Traceback" in o.get("text", "")]  # from a thread


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_imports_only_public_names(path):
    api = (ROOT / "docs/api.md").read_text()
    code = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)
    for module, names in re.findall(r"^from (gpfdask\S*) import (.*)", code, re.MULTILINE):
        section = api.partition(f"## `{module}`")[2].partition("\n## ")[0]
        for name in names.split(", "):
            assert f"## `{module}.{name}`" in api or f"| `{name}(" in section


def peak_memory(command, **options):
    """Of a command and all its children together."""
    peak, process = 0, psutil.Popen(command, **options)
    while process.poll() is None:
        with contextlib.suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.1)
    assert process.returncode == 0
    return peak


@pytest.mark.full
def test_binders_environment_runs_them_compiled_and_within_its_memory(tmp_path):
    """The steps of repo2docker, in a virtual environment instead of an image."""
    clone, venv, cache = tmp_path / "clone", tmp_path / "venv", tmp_path / "cache"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".*", "output"))
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    settings = {"PATH": f"{venv / 'bin'}:{os.defpath}", "GPFDASK_CACHE": str(cache)}
    inside = {"cwd": clone, "env": os.environ | settings}
    subprocess.run(["pip", "install", "-r", "binder/requirements.txt"], check=True, **inside)
    subprocess.run(["binder/postBuild"], check=True, **inside)
    compiled = set(cache.rglob("*.nbc"))

    peaks = {
        path.name: peak_memory(["jupyter", "execute", path.relative_to(ROOT)], **inside)
        for path in NOTEBOOKS
    }
    print(peaks)
    assert max(peaks.values()) + JUPYTER_SERVER < BINDER_MEMORY
    assert compiled and set(cache.rglob("*.nbc")) == compiled
