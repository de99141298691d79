"""numba's compiler, less the work whose results a kernel never uses.

numba treats every helper, and each NumPy function that it implements, as something to be called
from outside: it gets a wrapper for C, and machine code. A kernel links in their optimized IR and
needs neither. numba also optimizes each function by itself, before it optimizes their module.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.targetconfig import ConfigStack

# How the names of numba's functions begin, and of those that Python calls.
MANGLED, PYTHON_WRAPPER = "_ZN", "_ZN7cpython"


class KernelCompiler(Compiler):
    """Compiles one kernel. numba's lock is held, so no other function meets what is replaced."""

    def compile_extra(self, func: Any) -> Any:
        context = self.state.targetctx
        codegen = context.codegen()
        set_env = codegen.set_env

        def set_env_of_machine_code(name: str, environment: Any) -> None:
            if codegen._engine.is_symbol_defined(name):
                set_env(name, environment)

        with (
            _without_garbage_collection(),
            _replacing(codegen, _library_class=_Library, set_env=set_env_of_machine_code),
            _replacing(type(context), create_cfunc_wrapper=lambda *_: None),
        ):
            result = super().compile_extra(func)
        for environment in result._find_referenced_environments():
            set_env(environment.env_name, environment)
        return result

    def define_pipelines(self) -> Any:
        # A helper is compiled anew for each set of flags that its callers have. So what a kernel
        # shows to its callees is what a helper would.
        shown = ConfigStack().top()
        shown.release_gil, shown.no_cpython_wrapper = False, True
        return super().define_pipelines()


class _Library(JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """Leave that to the passes on the whole module, which would only repeat it."""
        ll_module.data_layout = self._codegen._data_layout

    def _finalize_final_module(self) -> None:
        names = [function.name for function in self._final_module.functions]
        if names and not any(name.startswith(PYTHON_WRAPPER) for name in names):
            self._finalize_dynamic_globals()
            self._finalized = True
            return
        # Python calls it, or it comes from the cache. numba numbers functions within a process, so
        # a kernel from another could hold a different function of the same name.
        for function in self._final_module.functions:
            if function.name.startswith(MANGLED) and function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        super()._finalize_final_module()


@contextmanager
def _replacing(owner: Any, **attributes: Any) -> Iterator[None]:
    own = {name: value for name, value in vars(owner).items() if name in attributes}
    for name, value in attributes.items():
        setattr(owner, name, value)
    try:
        yield
    finally:
        for name in attributes:
            if name in own:
                setattr(owner, name, own[name])
            else:
                delattr(owner, name)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The compiler makes millions of objects, which the collector would visit again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
