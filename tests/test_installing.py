"""What is declared, and what works after `pip install .` without any extra."""

import ast
import os
import random
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support import ROOT, scores_in, tool

PACKAGES = ROOT / "gpfdask", ROOT / "widgets/gpfdask_widgets"
# Needed, though never imported. pyproject.toml says what for.
INDIRECT = {"bokeh", "cryptography"}

IMPORT_EVERY_PLAIN_MODULE = """
import importlib, pkgutil, gpfdask
left_out = "gpfdask.__main__", "gpfdask.arrays", "gpfdask.workflows.experiments"
for module in pkgutil.walk_packages(gpfdask.__path__, "gpfdask."):
    if not module.name.startswith(left_out):
        importlib.import_module(module.name)
"""
COUNT_OVERLAPS = """
import gpfdask.regions as gl
peaks = gl.load_from_file("peaks.bed")
print(*peaks.map(peaks).materialize().regs["count_REF_EXP"].astype(int))
"""


def normalized(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_names(package):
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def files_in(package):
    files = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(package) for path in files}


def test_what_is_imported_is_what_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    declared = set(map(normalized, project["dependencies"] + extras["arrays"] + extras["widgets"]))
    modules = {name.split(".")[0] for package in PACKAGES for name in imported_names(package)}
    foreign = modules - sys.stdlib_module_names - {package.name for package in PACKAGES}
    providers = packages_distributions()
    providers["backports"] = providers["compression"] = ["backports.zstd"]  # by Python's version
    assert {normalized(providers[module][0]) for module in foreign} | INDIRECT == declared


@pytest.mark.full
def test_the_demo_runs_from_a_wheel_in_any_folder(tmp_path):
    """So do region queries and BLAST, which need no extra either."""
    tool("blastn", "-version")
    venv, folder = tmp_path / "venv", tmp_path / "empty"
    tool(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    tool(sys.executable, "-m", "venv", venv)
    tool(venv / "bin/pip", "install", "--no-compile", *tmp_path.glob("gpfdask-*.whl"))
    for package in PACKAGES:
        (installed,) = venv.glob(f"lib/*/site-packages/{package.name}")
        assert files_in(installed) == files_in(package)
    folder.mkdir()

    def run(program, *arguments, path=""):  # by default no compiler, and no other tool
        bare = {"PATH": path, "GPFDASK_CACHE": str(tmp_path / "cache")}
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=folder, env=bare, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr[-4000:]
        return done

    demo = run("gpfdask", "demo")
    assert re.search(r"^compile the kernels: [\d.]+ s$", demo.stderr, re.MULTILINE)
    right, missed, false = scores_in(demo.stdout)
    assert right > 300 and missed + false <= 3
    assert not list(folder.iterdir())

    run("python", "-c", IMPORT_EVERY_PLAIN_MODULE)
    run("python", "-c", "import fsspec; fsspec.filesystem('https')")

    (folder / "peaks.bed").write_text("chr1\t0\t10\nchr1\t5\t20\nchr1\t30\t40\n")
    assert run("python", "-c", COUNT_OVERLAPS).stdout == "2 2 1\n"

    (folder / "gene.fa").write_text(f">gene\n{''.join(random.Random(0).choices('ACGT', k=200))}\n")
    search = ["blast", "blastn", "-query", "gene.fa", "-db", "gene.fa"]
    hits = run("gpfdask", *search, path=os.environ["PATH"])
    assert hits.stdout.startswith("gene\tgene\t100.000\t200\t")
