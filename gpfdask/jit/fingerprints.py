"""A digest of all that a module's machine code depends on. numba's own misses edited callees."""

import functools
import hashlib
import os
import re
import sys
from pathlib import Path

import llvmlite.binding
import numba

ROOT = Path(__file__).parents[2]
NEVER_COMPILED = "gpfdask.errors", "gpfdask.storage", "gpfdask.waits"
IMPORT = re.compile(r"\nfrom (gpfdask[\w.]*) import (\([^)]*\)|.*)")


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


@functools.cache
def fingerprint(module: str) -> str:
    """Digest the CPU and every source that the module's kernels can be compiled from.

    Paths and times play no part, so a second environment or a new install finds the same code.
    """
    reached, waiting = set(), {module}
    while waiting:
        reached.add(name := waiting.pop())
        waiting |= _imports(name) - reached
    return digest((_machine(), [_source_digest(name) for name in sorted(reached)]))


@functools.cache
def source(module: str) -> str:
    """The text of a module. It is empty for a name that is not a module."""
    stem = ROOT.joinpath(*module.split("."))
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if path.is_file():
            return path.read_text(encoding="utf-8")
    return ""


@functools.cache
def _machine() -> tuple[str | None, ...]:
    cpu = llvmlite.binding.get_host_cpu_name(), llvmlite.binding.get_host_cpu_features().flatten()
    settings = "BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES"
    return *cpu, sys.version, numba.__version__, *(os.getenv(f"NUMBA_{one}") for one in settings)


@functools.cache
def _source_digest(module: str) -> str:
    return hashlib.sha256(source(module).encode()).hexdigest()


@functools.cache
def _imports(module: str) -> set[str]:
    found = set()
    for parent, members in IMPORT.findall("\n" + source(module)):
        found.add(parent)
        if _is_package(parent):
            found |= {f"{parent}.{member}" for member in re.findall(r"\w+", members)}
    return {name for name in found if not name.startswith(NEVER_COMPILED) and source(name)}


@functools.cache
def _is_package(module: str) -> bool:
    return ROOT.joinpath(*module.split(".")).is_dir()
