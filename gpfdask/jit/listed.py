"""The kernels that the ready pipelines call, with their types, in the order of first use.

`python -m tests.list_kernels` writes the list from real runs, and a test holds it to them. It only
lets kernels be compiled early: one that it lacks is compiled at its first call.
"""

import functools
import json
import pkgutil
import re
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from gpfdask.jit.cache import KernelCache

LIST = Path(__file__).with_name("listed.jsonl")
ARRAY = re.compile(r"(readonly )?array\((.*), (\d)d, (\w)\)")
RECORD = re.compile(r"Record\((.*);(\d+);(True|False)\)")
FIELD = re.compile(r"(\w+)\[type=(\w+);offset=(\d+)\]")


class Listed(NamedTuple):
    module: str
    name: str
    pipelines: list[str]
    arguments: list[Any]  # as `cache.spelled` gives them

    @property
    def path(self) -> Path:
        return KernelCache(self.module, self.name).path(self.arguments)


@functools.cache
def listed() -> list[Listed]:
    return [Listed(*json.loads(line)) for line in LIST.read_text(encoding="utf-8").splitlines()]


def missing(pipeline: str) -> list[Listed]:
    """The kernels of this pipeline that the cache lacks."""
    return [one for one in listed() if pipeline in one.pipelines and not one.path.exists()]


def numba_type(spelling: Any) -> Any:
    """The reverse of `cache.spelled`."""
    if isinstance(spelling, dict):
        ((name, fields),) = spelling.items()
        members = list(map(numba_type, fields.values()))
        return types.BaseTuple.from_types(members, pkgutil.resolve_name(name))
    if isinstance(spelling, list):
        return types.BaseTuple.from_types(list(map(numba_type, spelling)))
    if array := ARRAY.fullmatch(spelling):
        order: Any = array[4]
        return types.Array(numba_type(array[2]), int(array[3]), order, readonly=bool(array[1]))
    if record := RECORD.fullmatch(spelling):
        layout: Any = {name: (kind, int(at)) for name, kind, at in FIELD.findall(record[1])}
        return numba.from_dtype(np.dtype(layout, align=record[3] == "True"))
    return types.none if spelling == "none" else numba.from_dtype(np.dtype(spelling))
