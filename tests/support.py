"""What tests need from outside the project. Without it they skip, except in CI."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[2] / "shared"


def missing(what):
    if os.environ.get("GPFDASK_REQUIRE_TOOLS"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"needs {what}")


def shared(path):
    """A file of the shared test data, which is only ever read."""
    if not (SHARED / path).exists():
        missing(f"../shared/{path}")
    return SHARED / path


def tool(name, *arguments):
    """Run a program, and return what it prints."""
    if not shutil.which(name):
        missing(f"the program {name}")
    done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout
