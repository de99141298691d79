"""The project's two compile decorators.

A `kernel` is called from Python: it releases the GIL, and its machine code is cached on disk.
A `helper` is compiled into the kernels that call it, and stays a plain function to Python.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable

from gpfdask.jit.cache import KernelCache, cache_folder
from gpfdask.jit.compiler import KernelCompiler

__all__ = ["cache_folder", "helper", "kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel(CPUDispatcher):
    """numba's dispatcher, with our compiler and our cache. Unpickling passes numba's options."""

    def __init__(self, function: Callable[..., Any], *_: Any) -> None:
        options = {"nopython": True, "nogil": True, "error_model": "numpy"}
        super().__init__(function, {}, options, KernelCompiler)
        self._cache: Any = KernelCache(function.__module__, function.__qualname__)

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock, self._cache.claimed(sig):
            return super().compile(sig)


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(function))


def helper(function: Function) -> Function:
    return cast(Function, register_jitable(error_model="numpy")(function))
