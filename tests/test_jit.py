"""The compiler and the cache of compiled code, in a small package that has our decorators."""

import os
import shutil
import subprocess
import sys
from collections import namedtuple

import numba
import numpy as np
import pytest
from filelock import FileLock

from gpfdask.jit import helper, kernel
from gpfdask.jit.cache import KernelCache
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
    shutil.copytree(ROOT / "gpfdask" / "jit", package / "jit")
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
    os.utime(package / "caller.py", (0, 0))  # as after a new install
    assert result_and_hits(1) == ["1", "1"]
    assert result_and_hits(2) == ["2", "0"]
    assert result_and_hits(2, cache=package / "caller.py") == ["2", "0"]  # nowhere to write


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPFDASK_CACHE", str(tmp_path))
    return tmp_path


@helper
def _checked(values):
    if len(values) > 2:
        raise ValueError("too many", len(values))
    return values[0]


def _first(values):
    return _checked(values)


def test_a_helpers_error_is_raised_from_new_cached_and_damaged_code(own_cache):
    def hits():
        first = kernel(_first)
        assert first(np.array([7, 8])) == 7
        with pytest.raises(ValueError, match="'too many', 3"):
            first(np.array([7, 8, 9]))
        return sum(first.stats.cache_hits.values())

    assert [hits(), hits()] == [0, 1]
    (path,) = own_cache.glob("kernels/*/*.nbc")
    os.utime(path.parent, (0, 0))
    assert hits() == 1 and path.parent.stat().st_mtime > 0  # so it is not pruned
    path.write_bytes(path.read_bytes()[:1000])
    assert [hits(), hits()] == [0, 1]
    assert numba.njit(_first)(np.array([5])) == 5  # a user's own numba is left as it was


def test_tuples_that_differ_only_in_their_fields_order_have_their_own_files(own_cache):
    cache = KernelCache(__name__, "kernel")
    kinds = [numba.typeof(namedtuple("Span", names)(1, 2)) for names in ("start end", "end start")]
    assert cache._path((kinds[0],)) != cache._path((kinds[1],))


def test_a_claim_that_is_never_let_go_is_waited_for_only_so_long(own_cache):
    cache, signature = KernelCache(__name__, "kernel"), (numba.int64,)
    with cache.claimed(signature) as is_taken:
        assert not is_taken
    lock = FileLock(cache._path(signature).with_suffix(".lock"))
    with lock, cache.claimed(signature, patience=0.05) as is_taken:
        assert is_taken
