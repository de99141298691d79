"""The cache of compiled code, in a small package that has our decorators."""

import os
import shutil
import subprocess
import sys

from filelock import FileLock

from tests.support import ROOT

CALLEE = "from gpfdask.jit import helper\n@helper\ndef value():\n    return {}\n"
CALLER = """
from gpfdask.jit import kernel
from gpfdask.inner import value
@kernel
def call():
    return value()
"""
REPORT = "from gpfdask.caller import call; print(call(), sum(call.stats.cache_hits.values()))"


def test_a_kernel_is_compiled_anew_only_when_its_sources_change(tmp_path):
    (package := tmp_path / "gpfdask").mkdir()
    (package / "inner").mkdir()
    shutil.copy(ROOT / "gpfdask" / "jit.py", package)
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)
    (package / "inner" / "__init__.py").write_text("from gpfdask.inner.callee import value")

    def result_and_hits(value, cache=tmp_path / "cache"):
        (package / "inner" / "callee.py").write_text(CALLEE.format(value))
        environment = os.environ | {"GPFDASK_CACHE": str(cache)}
        command = [sys.executable, "-B", "-c", REPORT]
        options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 300}
        return subprocess.check_output(command, **options).split()

    assert result_and_hits(1) == ["1", "0"]
    (package / "unrelated.py").write_text("value = 3")
    assert result_and_hits(1) == ["1", "1"]
    os.utime(package / "caller.py", (0, 0))  # as after a new install
    assert result_and_hits(1) == ["1", "1"]
    (index,) = tmp_path.glob("cache/kernels/*/*.nbi")
    index.unlink()
    with FileLock(index.parent / "lock"):  # and never let go
        assert result_and_hits(1) == ["1", "0"]
    assert result_and_hits(2) == ["2", "0"]
    assert result_and_hits(2, cache=package / "caller.py") == ["2", "0"]  # nowhere to write
