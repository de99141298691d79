"""Compiled kernels on disk: a file for each signature, in a folder for each fingerprint.

A file appears whole, so any number of processes, versions and kinds of CPU can share the cache.
"""

import contextlib
import os
import pickle
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numba.cpython.hashing  # noqa: F401 (it defines symbols that machine code may need)
import platformdirs
from numba import types
from numba.core import environment, serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys

from gpfdask.jit.fingerprints import digest, fingerprint, source

PATIENCE = 60.0  # seconds to wait for another process, which may have been suspended
TUPLES: Any = tuple, types.BaseTuple


def cache_folder() -> Path:
    """Where compiled kernels go, and the indexes of references in read-only folders."""
    return Path(os.environ.get("GPFDASK_CACHE") or platformdirs.user_cache_dir("gpfdask"))


def spelled(kind: Any) -> Any:
    """A numba type, or a signature's tuple of them, as JSON's strings, lists and objects."""
    if not isinstance(kind, TUPLES):
        return str(kind)
    if hasattr(kind, "fields"):
        name = f"{kind.instance_class.__module__}:{kind.instance_class.__qualname__}"
        return {name: dict(zip(kind.fields, map(spelled, kind), strict=True))}
    return list(map(spelled, kind))


class KernelCache(NullCache):
    """The files of one kernel. Where they cannot be written, it is compiled on every run."""

    def __init__(self, module: str, name: str) -> None:
        self.module, self.name = module, name
        self.folder = cache_folder() / "kernels" / fingerprint(module)

    def path(self, arguments: Sequence[Any]) -> Path:
        """The file for these `spelled` types."""
        return self.folder / f"{self.name}-{digest(arguments)}.nbc"

    @contextlib.contextmanager
    def claimed(self, sig: Any, patience: float = PATIENCE) -> Iterator[bool]:
        """Wait while another process compiles this signature, and then make the others wait.

        It yields whether the wait was in vain.
        """
        path, is_taken = self._path(sig), False
        with contextlib.ExitStack() as held:
            try:
                if not path.exists():
                    from filelock import FileLock  # a slow import, which a warm run never needs

                    self.folder.mkdir(parents=True, exist_ok=True)
                    lock = FileLock(path.with_suffix(".lock"), is_singleton=True)
                    held.enter_context(lock.acquire(patience, poll_interval=0.02))
            except OSError as error:
                is_taken = isinstance(error, TimeoutError)
            yield is_taken

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would import all of its compiler here, and SciPy. Loading needs only the runtime.
        rtsys.initialize(target_context)
        try:
            *parts, helpers = pickle.loads(self._path(sig).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        with contextlib.suppress(OSError):
            os.utime(self.folder)  # which keeps it from being pruned
        parts.append([environment._rebuild_env(self.module, *helper) for helper in helpers])
        return CompileResult._rebuild(target_context, *parts)

    def save_overload(self, sig: Any, cres: Any) -> None:
        if cres.library.has_dynamic_globals or not source(self.module):
            return  # addresses are good for this process only, and an edit would go unseen
        *parts, environments = cres._reduce()
        # Whole environments would import the modules of numba that they come from.
        helpers = [(one.consts, one.env_name) for one in environments]
        path = self._path(sig)
        unfinished = path.with_suffix(f".{secrets.token_hex(8)}")
        try:
            unfinished.write_bytes(serialize.dumps((*parts, helpers)))
            unfinished.replace(path)
        except OSError:  # a full disk is no reason to stop
            with contextlib.suppress(OSError):
                unfinished.unlink()

    def _path(self, sig: Any) -> Path:
        return self.path(spelled(tuple(sigutils.normalize_signature(sig)[0])))
