"""The project's two compile decorators.

A `kernel` is called from Python: it releases the GIL, and its machine code is cached on disk.
A `helper` is compiled into the kernels that call it, and stays a plain function to Python.
"""

import contextlib
import functools
import hashlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import platformdirs
from filelock import FileLock
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_LOCK_SECONDS = 2
_ROOT = Path(__file__).parent.parent
_NEVER_COMPILED = "gpfdask.errors", "gpfdask.storage", "gpfdask.waits"
_IMPORT = re.compile(r"^from (gpfdask[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    """Where compiled kernels go, and the indexes of references in read-only folders."""
    return Path(os.environ.get("GPFDASK_CACHE") or platformdirs.user_cache_dir("gpfdask"))


def kernel(function: Function) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with contextlib.suppress(OSError):  # nowhere to write: compile on every run
        dispatcher._cache = _SharedCache(function)
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    return cast(Function, register_jitable(error_model="numpy")(function))


class _SharedCache(FunctionCache):
    """numba's cache, made safe for edited callees, mixed CPUs and writers that race."""

    def __init__(self, function: Callable[..., Any]) -> None:
        folder = cache_folder() / "kernels" / _fingerprint(function.__module__)
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(folder)
        self._lock_path = folder / "lock"
        settings = cast(Any, numba.config)
        users_choice, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
        try:
            super().__init__(function)
        finally:
            settings.CACHE_DIR = users_choice
        # The fingerprint stands for numba's path and time of the file, so that a second
        # environment, or a new install, finds the code that is already compiled.
        if _source(function.__module__):
            self._cache_file = IndexDataCacheFile(str(folder), self._impl.filename_base, 0)

    def save_overload(self, sig: Any, data: Any) -> None:
        # A full disk is no reason to stop. Nor is a lock that a killed job left, as it does on a
        # file system without flock.
        with contextlib.suppress(OSError), FileLock(self._lock_path, timeout=_LOCK_SECONDS):
            super().save_overload(sig, data)


@functools.cache
def _fingerprint(module: str) -> str:
    """Digest the CPU and every source that the module's kernels can be compiled from."""
    cpu = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    build = sys.version, numba.__version__, os.environ.get("NUMBA_BOUNDSCHECK")
    reached, waiting = set(), {module}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= _imports(name) - reached
    sources = [_source(name) for name in sorted(reached)]
    return hashlib.sha256(repr((cpu, build, sources)).encode()).hexdigest()[:16]


@functools.cache
def _imports(module: str) -> set[str]:
    return {
        name
        for package, members in _IMPORT.findall(_source(module))
        for name in (package, *(f"{package}.{member}" for member in re.findall(r"\w+", members)))
        if _source(name) and not name.startswith(_NEVER_COMPILED)
    }


@functools.cache
def _source(module: str) -> str:
    """Empty for a name that is not a module."""
    stem = _ROOT.joinpath(*module.split("."))
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if path.is_file():
            return path.read_text(encoding="utf-8")
    return ""
